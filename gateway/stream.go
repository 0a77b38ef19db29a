package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"flashsale/gateway/auth"
	"flashsale/internal/wait"
)

// stream is the body of an answer that is written as it comes, on the connection's own goroutine, so a slow reader
// delays nobody else. If produce fails, the connection is cut without the last chunk, and the client can tell.
type stream struct {
	server     *Server
	connection net.Conn
	caller     auth.Caller
	heartbeat  string
	// produce calls send with whole messages, until it is done or ctx ends.
	produce func(ctx context.Context, send func([]byte) error) error
}

func (x *exchange) stream(contentType string, body *stream) {
	body.server, body.connection, body.caller = x.server, x.http.Conn(), x.caller
	x.http.SetContentType(contentType)
	x.header("X-Accel-Buffering", "no") // Or nginx holds messages back.
	x.http.Response.ImmediateHeaderFlush = true
	x.http.SetConnectionClose() // The stream reads from the connection, and would swallow a next request.
	x.http.SetBodyStream(body, -1)
}

// SupportsBodyWriteTo makes fasthttp call WriteTo, and flush each write.
func (*stream) SupportsBodyWriteTo() bool { return true }

func (*stream) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (s *stream) WriteTo(w io.Writer) (int64, error) {
	s.server.metrics.streams.Inc()
	defer s.server.metrics.streams.Dec()
	ctx, cancel := context.WithCancel(s.server.serving)
	defer s.caller.OnRevocation(cancel)()
	out := &streamWriter{to: w, connection: s.connection, timeout: s.server.limits.writeTimeout}
	// A reader that has stalled must not hold up a shutdown.
	defer context.AfterFunc(s.server.serving, func() { _ = s.connection.SetWriteDeadline(time.Now().Add(time.Second)) })()

	var watching sync.WaitGroup
	var beatErr error
	watching.Go(func() {
		defer cancel() // A failed write shows a client that vanished.
		beatErr = s.server.contain(func() error {
			out.beat(ctx, s.server.limits.heartbeat, []byte(s.heartbeat))
			return nil
		})
	})
	_ = s.connection.SetReadDeadline(time.Time{})
	watching.Go(func() {
		defer cancel() // A client that hangs up frees its slot at once.
		_, _ = io.Copy(io.Discard, s.connection)
	})
	err := s.server.contain(func() error {
		return s.produce(ctx, func(message []byte) error { return out.write(ctx, message) })
	})
	cancel()
	_ = s.connection.SetReadDeadline(time.Now())
	watching.Wait()
	return out.written.Load(), cmp.Or(beatErr, err)
}

// streamWriter takes whole messages from the producer and the heartbeat, in turn.
type streamWriter struct {
	mutex      sync.Mutex
	to         io.Writer
	connection net.Conn
	timeout    time.Duration
	written    atomic.Int64
}

func (w *streamWriter) write(ctx context.Context, message []byte) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if err := w.connection.SetWriteDeadline(time.Now().Add(w.timeout)); err != nil {
		return err
	}
	// This comes second, or the deadline above could replace the one of a shutdown.
	if err := ctx.Err(); err != nil {
		return err
	}
	n, err := w.to.Write(message)
	w.written.Add(int64(n))
	return err
}

// beat writes the heartbeat after every period in which nothing else was written.
func (w *streamWriter) beat(ctx context.Context, period time.Duration, heartbeat []byte) {
	for before := w.written.Load(); wait.For(ctx, period); before = w.written.Load() {
		if w.written.Load() == before && w.write(ctx, heartbeat) != nil {
			return
		}
	}
}

// sendUnchunked answers a client of HTTP/1.0, such as nginx by default, for which fasthttp would write chunks too.
// The body ends where the connection does, which leaves fasthttp nothing to write to.
func (s *stream) sendUnchunked(ctx *fasthttp.RequestCtx) {
	tcp := connectionOf(ctx).tcp
	// Until the body is whole, a close is a reset, even if the process dies. Or a cut would pass for the end.
	_ = tcp.SetLinger(0)
	header := &ctx.Response.Header
	header.Del(fasthttp.HeaderTransferEncoding)
	_ = s.connection.SetWriteDeadline(time.Now().Add(s.server.limits.writeTimeout))
	_, err := header.WriteTo(s.connection)
	if err == nil && !ctx.IsHead() {
		_, err = s.WriteTo(s.connection)
	}
	if err != nil {
		_ = tcp.Close() // Beneath TLS, which would announce a proper end.
		return
	}
	_ = tcp.SetLinger(-1)
	_ = s.connection.Close()
}
