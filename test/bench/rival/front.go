package rival

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-faster/jx"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"flashsale/gateway/auth"
	"flashsale/gateway/eventloop"
	"flashsale/test/rig/certrig"
)

// Front is what stands before a design. The zero Front is fasthttp.
type Front struct {
	// EventLoop is flashsale's own, which also sends the purchases that arrive together in one call.
	EventLoop bool
	// BuyerSecret has buyers known by their tokens and held to a rate, with flashsale's own code.
	BuyerSecret string
	// TLS has fasthttp serve HTTPS.
	TLS certrig.Files
}

// shop is a design with its checks.
type shop struct {
	design Design
	// These are nil unless buyers have tokens.
	keyring *auth.Keyring
	limiter *auth.Limiter
}

// Serve answers purchases with a design until the test ends. Behind fasthttp, Lua also takes payments and shows its stock.
func (f Front) Serve(t testing.TB, design Design) (url string) {
	s := &shop{design: design}
	if f.BuyerSecret != "" {
		keyring, err := auth.NewKeyring(auth.Credentials{BuyerSecret: f.BuyerSecret}, slog.Default())
		require.NoError(t, err)
		s.keyring, s.limiter = keyring, auth.NewLimiter(10)
	}
	if f.EventLoop {
		return s.serveInLoops(t)
	}
	lua, _ := design.(*Lua)
	return f.listen(t, func(request *fasthttp.RequestCtx) {
		switch {
		case lua != nil && request.IsGet():
			showStock(request, lua)
		case lua != nil && string(request.Path()) == "/v1/payments":
			takePayment(request, lua)
		default:
			if purchases, batch := s.read(request); purchases != nil {
				verdicts, err := design.Sell(context.Background(), string(saleOf(request)), purchases)
				conclude(request, purchases, verdicts, batch, err)
			}
		}
	})
}

func showStock(request *fasthttp.RequestCtx, lua *Lua) {
	stock, err := lua.stock(context.Background(), string(saleOf(request)))
	if err != nil {
		request.Error(err.Error(), fasthttp.StatusInternalServerError)
		return
	}
	e := jx.GetEncoder()
	defer jx.PutEncoder(e)
	e.ObjStart()
	for item, left := range stock {
		e.FieldStart(item)
		e.Int64(left)
	}
	e.ObjEnd()
	request.SetContentType("application/json")
	request.SetBody(e.Bytes())
}

func takePayment(request *fasthttp.RequestCtx, lua *Lua) {
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(request.PostBody())
	var id, reference string
	if err := d.ObjBytes(func(d *jx.Decoder, name []byte) (err error) {
		switch string(name) {
		case "reservation_id":
			id, err = d.Str()
		case "reference":
			reference, err = d.Str()
		default:
			err = d.Skip()
		}
		return err
	}); err != nil {
		request.Error(err.Error(), fasthttp.StatusBadRequest)
		return
	}
	sale, user, _ := strings.Cut(id, "/")
	status, err := lua.pay(context.Background(), sale, user, reference)
	if err != nil {
		request.Error(err.Error(), fasthttp.StatusInternalServerError)
		return
	}
	request.SetStatusCode(int(status))
}

// read returns no purchases if it has refused the request.
func (s *shop) read(request *fasthttp.RequestCtx) (purchases []Purchase, batch bool) {
	purchases, batch, err := parse(request)
	if err != nil {
		request.Error(err.Error(), fasthttp.StatusBadRequest)
		return nil, false
	}
	if s.keyring != nil {
		caller, _ := s.keyring.Identify(request.Request.Header.Peek(fasthttp.HeaderAuthorization))
		if allowed, _ := s.limiter.Allow(caller.UserID, request.Time()); !allowed || caller.Roles != auth.Buyer {
			request.SetStatusCode(fasthttp.StatusForbidden)
			return nil, false
		}
		purchases[0].User = caller.UserID
		request.Response.Header.Set(fasthttp.HeaderAccessControlAllowOrigin, "*")
	}
	return purchases, batch
}

func conclude(request *fasthttp.RequestCtx, purchases []Purchase, verdicts []Verdict, batch bool, err error) {
	if err != nil {
		request.Error(err.Error(), fasthttp.StatusInternalServerError)
	} else {
		answer(request, purchases, verdicts, batch)
	}
}

// serveInLoops takes only single purchases from one sale, and has no server to hand a connection to.
func (s *shop) serveInLoops(t testing.TB) (url string) {
	front, err := eventloop.Start(eventloop.Config{
		NewHandler: func(loop eventloop.Loop) eventloop.Handler { return &looped{shop: s, loop: loop} }, Closed: func() {},
		Wanted:         func() bool { return true },
		MaxHeaderBytes: 4096, MaxBodyBytes: 4096, ReadTimeout: time.Minute, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
	})
	require.NoError(t, err)
	front.Close()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	go func() {
		for tcp, err := listener.AcceptTCP(); err == nil; tcp, err = listener.AcceptTCP() {
			front.Add(tcp)
		}
	}()
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		front.Stop()
		require.NoError(t, front.Wait(context.Background()))
	})
	return "http://" + listener.Addr().String()
}

// looped is an eventloop.Handler.
type looped struct {
	*shop
	loop      eventloop.Loop
	requests  []*eventloop.Request
	purchases []Purchase
}

func (l *looped) Serve(request *eventloop.Request) bool {
	if purchases, _ := l.read(&request.RequestCtx); purchases == nil {
		request.Answer()
	} else {
		l.requests, l.purchases = append(l.requests, request), append(l.purchases, purchases[0])
		l.loop.FlushSoon()
	}
	return true
}

func (l *looped) Flush() {
	requests, purchases := l.requests, l.purchases
	if l.requests, l.purchases = nil, nil; len(requests) == 0 {
		return
	}
	sale := string(saleOf(&requests[0].RequestCtx))
	go func() {
		verdicts, err := l.design.Sell(context.Background(), sale, purchases)
		l.loop.Post(func() {
			for i, request := range requests {
				conclude(&request.RequestCtx, purchases[i:], verdicts[min(i, len(verdicts)):], false, err)
				request.Answer()
			}
		})
	}()
}
