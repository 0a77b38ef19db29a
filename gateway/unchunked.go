package gateway

import (
	"time"

	"github.com/valyala/fasthttp"
)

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
