package gateway

import (
	"errors"
	"io"
	"os"

	"flashsale/gateway/access"
	pb "flashsale/proto/flashsale/v1"
)

var (
	errBodyTooLarge      = pb.Refuse(pb.Refusal_too_large, "the body is over %d bytes", maxBodyBytes)
	errBuyerBodyTooLarge = pb.Refuse(pb.Refusal_too_large, "a buyer's body may be %d bytes", smallBytes)
	errNoRoom            = pb.Refuse(pb.Refusal_busy, "this node is holding as many large bodies as it can")
	errTooSlow           = pb.Refuse(pb.Refusal_malformed_request, "the request did not arrive in time")
	errBrokenBody        = pb.Refuse(pb.Refusal_malformed_request, "the body is not as its Content-Length or its chunks announce")
)

// readBody fills x.body. A large body takes room as its bytes arrive, so announcing one costs the node nothing.
func (x *exchange) readBody() error {
	length, stream := x.http.Request.Header.ContentLength(), x.http.RequestBodyStream()
	most, tooLarge := maxBodyBytes, errBodyTooLarge
	if x.caller.Roles == access.Buyer {
		// Anyone may be a buyer, and a few could otherwise take all the room that the shop's batches need.
		most, tooLarge = smallBytes, errBuyerBodyTooLarge
	}
	if length > most {
		return tooLarge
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
			return tooLarge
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
		length = maxBodyBytes + 1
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
