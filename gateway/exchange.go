package gateway

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/go-faster/jx"
	"github.com/valyala/fasthttp"
	"google.golang.org/protobuf/proto"

	"flashsale/gateway/api"
	"flashsale/gateway/auth"
	"flashsale/gateway/eventloop"
	pb "flashsale/proto/flashsale/v1"
)

const (
	headerKey      = "Idempotency-Key"
	headerReplayed = "Idempotent-Replayed"
	noStore        = "no-store"
)

// exchange is one request and its answer. Exchanges are reused, so nothing may keep body or out.
type exchange struct {
	server *Server
	http   *fasthttp.RequestCtx
	meter  *meter
	// route is nil for a request that has none, and request unless a loop has taken it.
	route     *route
	request   *eventloop.Request
	parameter string
	caller    auth.Caller
	began     time.Time
	// buyersStep waits for the read that shows whose the reservation is.
	buyersStep *pb.Step

	body     []byte
	bodyRead bool
	// out is the answer's body, unless the handler has set that itself.
	out          jx.Writer
	cacheControl string
	code         string

	// slot and bodyShare are what the request has taken of its route's slots and of the room for large bodies.
	slot      *quota
	bodyShare int64
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// largeBuffers keeps the buffers of batches apart, or every exchange would come to hold one.
var largeBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (s *Server) begin(ctx *fasthttp.RequestCtx) *exchange {
	x := exchanges.Get().(*exchange)
	x.server, x.http, x.meter, x.cacheControl, x.code = s, ctx, s.metrics.unrouted, noStore, codeOK
	x.began = ctx.Time()
	return x
}

func (s *Server) beginOn(ctx *fasthttp.RequestCtx, r *route, parameter string) *exchange {
	x := s.begin(ctx)
	if r != nil {
		x.route, x.meter, x.parameter = r, r.meter, parameter
	}
	return x
}

// header skips fasthttp's normalising of the name, which shows in profiles.
func (x *exchange) header(name, value string) {
	x.http.Response.Header.SetCanonical([]byte(name), []byte(value))
}

// json starts an answer, and returns the writer of its body.
func (x *exchange) json(status int) *jx.Writer {
	x.http.SetStatusCode(status)
	x.http.SetContentType("application/json")
	return &x.out
}

// expectLargeAnswer spares a long answer from growing its buffer step by step.
func (x *exchange) expectLargeAnswer() {
	x.out.Buf = (*largeBuffers.Get().(*[]byte))[:0]
}

func (x *exchange) refuse(refusal *pb.Refusal) {
	if visible := x.visible(refusal.GetReservation()); visible != refusal.GetReservation() {
		refusal = proto.CloneOf(refusal)
		refusal.Reservation = visible
	}
	x.problem(api.KindOf(refusal.GetCode()), x.blameEncoding(refusal))
}

func (x *exchange) refuseAsTooSlow() {
	x.problem(api.RequestTimeout, &pb.Refusal{Detail: errTooSlow.Error()})
}

func (x *exchange) problem(kind api.Kind, refusal *pb.Refusal) {
	api.WriteProblem(x.startProblem(kind), kind, refusal)
}

func (x *exchange) startProblem(kind api.Kind) *jx.Writer {
	setProblemHeaders(&x.http.Response.Header, kind)
	x.cacheControl, x.code, x.out.Buf = noStore, kind.Code, x.out.Buf[:0]
	return &x.out
}

func setProblemHeaders(header *fasthttp.ResponseHeader, kind api.Kind) {
	header.SetStatusCode(kind.Status)
	header.SetContentType("application/problem+json")
	switch kind.Status {
	case http.StatusUnauthorized:
		header.Set(fasthttp.HeaderWWWAuthenticate, "Bearer")
	case http.StatusServiceUnavailable:
		header.Set(fasthttp.HeaderRetryAfter, "1")
	}
}

// finish hands the answer to fasthttp.
func (x *exchange) finish() {
	response := &x.http.Response
	x.header(fasthttp.HeaderCacheControl, x.cacheControl)
	x.meter.outcomes.add(x.code, 1)
	x.abandonUnreadBody()
	switch {
	case len(x.out.Buf) > smallBytes:
		// A copy would stay with the connection for as long as that lives.
		response.SetBodyRaw(x.out.Buf)
	case !response.IsBodyStream():
		if len(x.out.Buf) > 0 {
			response.SetBody(x.out.Buf)
		}
		_ = x.Close()
		return
	}
	// fasthttp closes a request's values once the answer is written, so a slow reader keeps its slot until then.
	x.http.SetUserValue(exchangeKey{}, x)
}

type exchangeKey struct{}

// Close gives back all that the exchange holds.
func (x *exchange) Close() error {
	if x.slot != nil {
		x.slot.give(1)
	}
	if x.bodyShare > 0 {
		x.server.largeBodies.give(x.bodyShare)
	}
	body, out := x.body[:0], x.out.Buf[:0]
	if cap(body) > smallBytes {
		body = nil
	}
	if cap(out) > 2*smallBytes {
		largeBuffers.Put(new(out))
		out = nil
	}
	*x = exchange{body: body, out: jx.Writer{Buf: out}}
	exchanges.Put(x)
	return nil
}

// answer writes the shape of a value with status 200, unless getting the value failed.
func answer[Value, Shape any](x *exchange, shapeOf func(Value) Shape, value Value, err error) error {
	if err != nil {
		return err
	}
	return api.Write(x.json(http.StatusOK), shapeOf(value))
}

var (
	errBuyerBodyTooLarge = pb.Refuse(pb.Refusal_too_large, "a buyer's body may be %d bytes", smallBytes)
	errNoRoom            = pb.Refuse(pb.Refusal_busy, "this node is holding as many large bodies as it can")
	errTooSlow           = errors.New("the request did not arrive in time")
	errBrokenBody        = pb.Refuse(pb.Refusal_malformed_request, "the body is not as its Content-Length or its chunks announce")
)

func (x *exchange) mostBodyBytes() int {
	if x.caller.Roles == auth.Buyer {
		// Anyone may be a buyer, and a few could otherwise take all the room that the shop's batches need.
		return smallBytes
	}
	return x.route.mostBodyBytes()
}

func (x *exchange) bodyTooLarge() *pb.Refusal {
	if x.caller.Roles == auth.Buyer {
		return errBuyerBodyTooLarge
	}
	return pb.Refuse(pb.Refusal_too_large, "the body is over %d bytes", x.mostBodyBytes())
}

// readBody fills x.body. A large body takes room as its bytes arrive, so announcing one costs the node nothing.
func (x *exchange) readBody() error {
	length, stream := x.http.Request.Header.ContentLength(), x.http.RequestBodyStream()
	most := x.mostBodyBytes()
	if length > most {
		return x.bodyTooLarge()
	}
	if x.request != nil {
		x.body = append(x.body, x.http.Request.Body()...)
	}
	for stream != nil && len(x.body) != length {
		if len(x.body) == cap(x.body) && !x.growBody(length) {
			return errNoRoom
		}
		n, err := stream.Read(x.body[len(x.body):cap(x.body)])
		x.body = x.body[:len(x.body)+n]
		switch {
		case len(x.body) > most:
			return x.bodyTooLarge()
		case err == nil:
		case errors.Is(err, io.EOF) && len(x.body) >= length:
			stream = nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return errTooSlow
		default:
			return errBrokenBody
		}
	}
	x.bodyRead = true
	return nil
}

// growBody makes room for more of a body whose length is negative if it is not known.
func (x *exchange) growBody(length int) bool {
	const smallest, growth = 256, 2
	if length < 0 {
		length = x.mostBodyBytes() + 1
	}
	size := max(smallest, min(growth*cap(x.body), length))
	if size > smallBytes {
		if !x.server.largeBodies.take(int64(size) - x.bodyShare) {
			return false
		}
		x.bodyShare = int64(size)
	}
	x.body = append(make([]byte, 0, size), x.body...)
	return true
}

// abandonUnreadBody closes the connection after an answer that did not need the rest of a large body.
func (x *exchange) abandonUnreadBody() {
	const chunked = -1
	if length := x.http.Request.Header.ContentLength(); !x.bodyRead && (length == chunked || length > smallBytes) {
		x.http.SetConnectionClose()
		connectionOf(x.http).unread.Store(true)
	}
}
