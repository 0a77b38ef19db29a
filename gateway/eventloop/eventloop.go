// Package eventloop serves small HTTP requests from a few goroutines, in front of a fasthttp server. A goroutine for each
// connection costs a wasted read, two timers and a switch for each request, which is a third of the cost of a purchase.
//
// A loop takes only what it can finish without waiting for the client. For anything else, malformed requests included,
// it hands the connection to the server with all that it has read, so the rules for those exist once.
package eventloop

import (
	"bytes"
	"errors"
	"time"

	"github.com/valyala/fasthttp"
)

// ErrUnsupported means that this system has no event loop.
var ErrUnsupported = errors.New("the event loop runs only on Linux")

// Config is what a Front needs. The bounds and timeouts are the server's own.
type Config struct {
	// NewHandler is called once for each loop.
	NewHandler func(Loop) Handler
	// Closed is called once for each connection that was added, wherever it ends.
	Closed func()
	// Wanted reports whether a loop should take a connection now. Until then the server has it.
	Wanted func() bool
	// Panicked is told of each panic that a loop survives, while debug.Stack still shows its origin. It may be nil.
	Panicked func(fault any)

	MaxHeaderBytes, MaxBodyBytes           int
	ReadTimeout, WriteTimeout, IdleTimeout time.Duration
}

// Handler is called on one loop's goroutine only, and must not block.
type Handler interface {
	// Serve reports whether it takes a request. If so, the request gets its Answer, at once or later. If not, it must
	// have had no effect. The request's body is valid only during the call.
	Serve(*Request) (taken bool)
	// Flush passes on what the requests that arrived together ask for.
	Flush()
}

// Loop is a handler's own.
type Loop interface {
	// Post runs tasks on the loop's goroutine, in order. Any goroutine may call it, and it does not block.
	Post(task func())
	// FlushSoon asks for a Flush once the requests that are arriving have been served. Call it on the loop.
	FlushSoon()
}

// Request is one that has arrived whole. It has no Conn.
type Request struct {
	fasthttp.RequestCtx
	socket answerer
	framer *framer
}

type answerer interface {
	answer(*Request)
	fail(fault any)
}

// Answer has the response sent. That must be no stream. Call it once, on the loop. The request is then reused.
func (r *Request) Answer() {
	r.socket.answer(r)
}

// Parked is a request that waits for its answer, and has given its memory to the next.
type Parked struct {
	socket     answerer
	framer     *framer
	head, last bool
}

// Park keeps only whether the request was a HEAD, and whether either side has asked to close. Call it on the loop.
func (r *Request) Park() Parked {
	p := Parked{socket: r.socket, framer: r.framer, head: r.IsHead(), last: r.last()}
	r.framer.release(r)
	return p
}

// Resume returns a blank request to answer. Call it once, on the loop.
func (p Parked) Resume() *Request {
	r := p.framer.take()
	if r.socket = p.socket; p.head {
		r.Request.Header.SetMethod(fasthttp.MethodHead)
	}
	if p.last {
		r.SetConnectionClose()
	}
	return r
}

func (r *Request) last() bool {
	return r.Request.Header.ConnectionClose() || r.Response.Header.ConnectionClose()
}

// CloseOnPanic is deferred by a posted task that has yet to call Answer. Otherwise a panic would leave the client waiting.
func (r *Request) CloseOnPanic() {
	if fault := recover(); fault != nil {
		r.socket.fail(fault)
	}
}

// suits reports whether a loop can serve a request with this header.
func (c *Config) suits(header *fasthttp.RequestHeader) bool {
	const chunked = -1
	length, target := header.ContentLength(), header.RequestURI()
	return header.IsHTTP11() && length != chunked && length <= c.MaxBodyBytes && len(target) > 0 && target[0] == '/' &&
		len(header.Peek(fasthttp.HeaderExpect)) == 0 && bytes.IndexByte(header.Host(), '@') < 0
}
