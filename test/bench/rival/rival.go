// Package rival has the designs that a shop could pick instead of flashsale, behind the same HTTP server and the same
// requests. Each sells one unit to a buyer, once, and records the order.
package rival

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"testing"

	"github.com/go-faster/jx"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"
)

// Purchase is a buyer and their idempotency key. It has items where the sale has several, and wants a unit of each.
type Purchase struct {
	User, Key string
	Items     []string
}

// Verdict is an HTTP status.
type Verdict int64

// The verdicts.
const (
	Sold    Verdict = fasthttp.StatusCreated
	Refused Verdict = fasthttp.StatusConflict
	Busy    Verdict = fasthttp.StatusServiceUnavailable
)

// Design is a way to sell. Only Lua tells sales apart.
type Design interface {
	Sell(ctx context.Context, sale string, purchases []Purchase) ([]Verdict, error)
	// Orders counts the orders that are stored.
	Orders(ctx context.Context) (int64, error)
}

// Serve is the zero Front's.
func Serve(t testing.TB, design Design) (url string) {
	return Front{}.Serve(t, design)
}

// ServeNothing is the ceiling: it answers without looking at the request.
func ServeNothing(t testing.TB) (url string) {
	return Front{}.listen(t, func(request *fasthttp.RequestCtx) { request.SetStatusCode(fasthttp.StatusCreated) })
}

func (f Front) listen(t testing.TB, handler fasthttp.RequestHandler) (url string) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := &fasthttp.Server{Handler: handler, NoDefaultServerHeader: true, Logger: quiet{}}
	scheme := "http://"
	if f.TLS.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(f.TLS.Cert, f.TLS.Key)
		require.NoError(t, err)
		scheme, listener = "https://", tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { require.NoError(t, server.Shutdown()) })
	return scheme + listener.Addr().String()
}

// quiet drops the complaints about the connections that wrk cuts at its end.
type quiet struct{}

func (quiet) Printf(string, ...any) {}

func parse(request *fasthttp.RequestCtx) (purchases []Purchase, batch bool, err error) {
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(request.PostBody())
	one := func(d *jx.Decoder) error {
		p := Purchase{Key: string(request.Request.Header.Peek("Idempotency-Key"))}
		err := p.decode(d)
		purchases = append(purchases, p)
		return err
	}
	if batch = bytes.HasSuffix(request.Path(), []byte("/batch")); batch {
		err = d.ObjBytes(func(d *jx.Decoder, _ []byte) error { return d.Arr(one) })
	} else {
		err = one(d)
	}
	return purchases, batch, err
}

// decode reads a purchase, or a line of its cart.
func (p *Purchase) decode(d *jx.Decoder) error {
	return d.ObjBytes(func(d *jx.Decoder, name []byte) (err error) {
		switch string(name) {
		case "user_id":
			p.User, err = d.Str()
		case "idempotency_key":
			p.Key, err = d.Str()
		case "item":
			var item string
			item, err = d.Str()
			p.Items = append(p.Items, item)
		case "lines":
			err = d.Arr(p.decode)
		default:
			err = d.Skip()
		}
		return err
	})
}

// saleOf is the id in a path that begins /v1/sales/{sale}.
func saleOf(request *fasthttp.RequestCtx) []byte {
	sale, _, _ := bytes.Cut(bytes.TrimPrefix(request.Path(), []byte("/v1/sales/")), []byte("/"))
	return sale
}

// answer names each order by its sale and its buyer.
func answer(request *fasthttp.RequestCtx, purchases []Purchase, verdicts []Verdict, batch bool) {
	e := jx.GetEncoder()
	defer jx.PutEncoder(e)
	var buffer [64]byte
	sale := append(append(buffer[:0], saleOf(request)...), '/')
	result := func(i int) {
		e.ObjStart()
		e.FieldStart("status")
		e.Int64(int64(verdicts[i]))
		e.FieldStart("id")
		e.ByteStr(append(sale, purchases[i].User...))
		e.ObjEnd()
	}
	if batch {
		e.ArrStart()
		for i := range verdicts {
			result(i)
		}
		e.ArrEnd()
	} else {
		result(0)
		request.SetStatusCode(int(verdicts[0]))
	}
	request.SetContentType("application/json")
	request.SetBody(e.Bytes())
}

// oneByOne is Sell for the designs that have no batch form.
func oneByOne(ctx context.Context, purchases []Purchase, sell func(context.Context, Purchase) (Verdict, error)) (verdicts []Verdict, err error) {
	verdicts = make([]Verdict, len(purchases))
	for i := 0; i < len(purchases) && err == nil; i++ {
		verdicts[i], err = sell(ctx, purchases[i])
	}
	return verdicts, err
}
