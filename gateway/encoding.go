package gateway

import (
	"strings"

	"github.com/valyala/fasthttp"

	pb "flashsale/proto/flashsale/v1"
)

// blameEncoding names the Content-Encoding of a body that could not be read. The header alone refuses nothing, since
// some clients send plain JSON under it.
func (x *exchange) blameEncoding(refusal *pb.Refusal) *pb.Refusal {
	if refusal.GetCode() != pb.Refusal_malformed_request || !x.bodyRead {
		return refusal
	}
	switch encoding := strings.ToLower(string(x.http.Request.Header.ContentEncoding())); encoding {
	case "", "identity", "utf-8", "utf8":
		return refusal
	default:
		x.header(fasthttp.HeaderAcceptEncoding, "identity")
		return pb.Refuse(pb.Refusal_malformed_request, "the body has Content-Encoding %.40q, which the node does not decode; send it uncompressed", encoding)
	}
}
