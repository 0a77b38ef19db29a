package gateway

import (
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"

	"flashsale/gateway/auth"
	pb "flashsale/proto/flashsale/v1"
)

// exposedHeaders has Date and Age so that a page can tell the time by the server, even behind a cache.
const exposedHeaders = "Date, Age, Retry-After, " + headerReplayed

var (
	errForeignHost = pb.Refuse(pb.Refusal_forbidden,
		"this node has no keys, so it answers only when Host is localhost or a loopback address")
	errCrossOrigin = pb.Refuse(pb.Refusal_forbidden,
		"this node has no keys, so it takes no writes from a page of another Origin")
	errProxied = pb.Refuse(pb.Refusal_forbidden,
		"this node has no keys, so a request that came through a proxy is not an admin's; set FLASHSALE_ADMIN_KEYS or --keys")
	errRateLimited = pb.Refuse(pb.Refusal_rate_limited, "this buyer is sending too many requests")
)

func (s *Server) checkHost(x *exchange) *pb.Refusal {
	// Only HTTP/1.0 may leave Host out, and no browser speaks that.
	if host := x.http.Request.Header.Host(); s.keyring.Open() && len(host) > 0 && !auth.LocalHost(host) {
		return errForeignHost
	}
	return nil
}

// admit holds the caller to the route's rule.
func (s *Server) admit(x *exchange, r *route) (refusal *pb.Refusal) {
	s.allowOrigins(x)
	if r.rule.public {
		return nil
	}
	if x.caller, refusal = s.identify(x); refusal != nil {
		return refusal
	}
	switch {
	case x.caller.Roles&r.rule.roles == 0:
		return pb.Refuse(pb.Refusal_forbidden, "this route is for the role %s, not %s", r.rule.roles, x.caller.Roles)
	case x.caller.Roles == auth.Buyer:
		return s.limitRate(x, r)
	case s.keyring.Open() && (r.method != http.MethodGet || s.allowsOtherOrigins(r)) && crossOrigin(&x.http.Request.Header):
		// Only a token earns a page the access that CORS gives to buyers' routes.
		return errCrossOrigin
	default:
		return nil
	}
}

func (s *Server) allowOrigins(x *exchange) {
	if s.allowsOtherOrigins(x.route) {
		x.header(fasthttp.HeaderAccessControlAllowOrigin, "*")
		x.header(fasthttp.HeaderAccessControlExposeHeaders, exposedHeaders)
	}
}

func (s *Server) identify(x *exchange) (auth.Caller, *pb.Refusal) {
	header := &x.http.Request.Header
	caller, refusal := s.keyring.Identify(header.Peek(fasthttp.HeaderAuthorization))
	if s.keyring.Open() && caller.Roles == auth.Admin && s.proxied(header) {
		return auth.Caller{}, errProxied
	}
	return caller, refusal
}

// proxied also knows a bare proxy_pass of nginx, which adds no header, by its HTTP/1.0. Local tools speak that too, so
// the version counts only on a node that takes buyers' tokens, and is therefore meant to be reached from outside.
func (s *Server) proxied(header *fasthttp.RequestHeader) bool {
	return auth.Forwarded(header.RawHeaders()) || s.keyring.TakesTokens() && !header.IsHTTP11()
}

func crossOrigin(header *fasthttp.RequestHeader) bool {
	return auth.CrossOrigin(header.Host(), header.Peek(fasthttp.HeaderOrigin), header.Peek("Sec-Fetch-Site"))
}

func (s *Server) limitRate(x *exchange, r *route) *pb.Refusal {
	if s.limiter == nil {
		return nil
	}
	allowed, wait := s.limiter.Allow(x.caller.UserID, x.http.Time())
	if allowed {
		return nil
	}
	x.header(fasthttp.HeaderRetryAfter, strconv.Itoa(max(1, int(math.Ceil(wait.Seconds())))))
	if r.sells {
		s.countRateLimited(x)
	}
	return errRateLimited
}

func (s *Server) allowsOtherOrigins(r *route) bool {
	return r.rule.anyOrigin || r.rule.roles&auth.Buyer != 0 && s.keyring.TakesTokens()
}

// answerPreflight answers a browser's question about a path, if pages of other origins may call one of its routes.
func (s *Server) answerPreflight(x *exchange, routes []*route) bool {
	var methods []string
	for _, r := range routes {
		if s.allowsOtherOrigins(r) {
			methods = append(methods, r.method)
		}
	}
	if methods == nil {
		return false
	}
	x.header(fasthttp.HeaderAccessControlAllowOrigin, "*")
	x.header(fasthttp.HeaderAccessControlAllowMethods, strings.Join(methods, ", "))
	x.header(fasthttp.HeaderAccessControlAllowHeaders, allowedHeaders(&x.http.Request.Header))
	x.header(fasthttp.HeaderAccessControlMaxAge, "7200")
	x.http.SetStatusCode(http.StatusNoContent)
	return true
}

// allowedHeaders has all that a page asks for, since tracing libraries add headers of their own to every request.
// That gives a page nothing: only its token lets it in.
func allowedHeaders(preflight *fasthttp.RequestHeader) string {
	allowed := "Authorization, Content-Type, Idempotency-Key, If-None-Match, Cache-Control, Last-Event-ID"
	if asked := preflight.Peek(fasthttp.HeaderAccessControlRequestHeaders); len(asked) > 0 {
		allowed += ", " + string(asked)
	}
	return allowed
}
