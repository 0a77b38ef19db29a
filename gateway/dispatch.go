package gateway

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"flashsale/gateway/api"
	"flashsale/gateway/input"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

var (
	errFull        = pb.Refuse(pb.Refusal_busy, "this node is serving as many of these requests as it can")
	errUnavailable = pb.Refuse(pb.Refusal_busy, "a store did not answer; the node's log has the cause")
)

// handle serves a request on its connection's own goroutine.
func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	defer s.closeOnPanic(ctx)
	r, parameter := s.find(ctx.Method(), ctx.Path())
	if c := connectionOf(ctx).handed; c != nil {
		c.Served(&ctx.Request.Header, suitsLoop(r))
	}
	x := s.beginOn(ctx, r, parameter)
	x.run(serveHere)
	x.end()
	if body, ok := ctx.Response.BodyStream().(*stream); ok && !ctx.Request.Header.IsHTTP11() {
		body.sendUnchunked(ctx)
	}
}

func serveHere(x *exchange) error {
	if err := x.server.prepare(x); err != nil || x.route == nil {
		return err
	}
	err := x.route.serve(x)
	if err == nil && x.route.rule == admins {
		// Some of these, such as a rebuild or the end of a recovery, cause no event that could say who sent them.
		x.server.logger.Info("carried out an admin's command", "method", x.route.method, "path", string(x.http.Path()), "by", operator(x))
	}
	return err
}

// run takes an exchange one part further, and reports whether it then has its answer.
func (x *exchange) run(part func(*exchange) error) (answered bool) {
	s := x.server
	defer func() {
		if fault := recover(); fault != nil {
			s.logPanic(fault)
			x.answerPanic()
			answered = true
		}
	}()
	switch err := part(x); {
	case err == nil:
	case errors.Is(err, errPending):
		return false
	case errors.Is(err, errTooSlow):
		x.refuseAsTooSlow()
	default:
		x.refuse(s.refusalOf(err))
	}
	return true
}

// answerPanic promises nothing, since the engine may already have the command.
func (x *exchange) answerPanic() {
	x.http.Response.Reset()
	x.problem(api.InternalError, &pb.Refusal{Detail: "the node failed, and the outcome is unknown; its log has the cause"})
}

// closeOnPanic is deferred by all that fasthttp calls, since fasthttp recovers from nothing.
func (s *Server) closeOnPanic(ctx *fasthttp.RequestCtx) {
	if fault := recover(); fault != nil {
		s.logPanic(fault)
		_ = connectionOf(ctx).tcp.Close()
	}
}

// end follows the answer of a request that could be read.
func (x *exchange) end() {
	defer x.finish()
	if x.server.draining.Load() {
		x.http.SetConnectionClose()
	}
	x.meter.seconds.Observe(time.Since(x.began).Seconds())
}

// prepare does all that comes before a route's handler, and answers a request that has no route.
func (s *Server) prepare(x *exchange) error {
	r, parameter := x.route, x.parameter
	if s.listener.crowded() && (r == nil || !r.settles) {
		x.http.SetConnectionClose()
	}
	if refusal := s.checkHost(x); refusal != nil {
		return refusal
	}
	if r == nil {
		return s.serveUnrouted(x)
	}
	if refusal := s.admit(x, r); refusal != nil {
		return refusal
	}
	if r.parameter == "sale" && r.method != http.MethodPut && !domain.ValidSaleID(parameter) {
		return pb.Refuse(pb.Refusal_not_found, "there is no sale %.80q", parameter)
	}
	if r.slots != nil {
		if !r.slots.take(1) {
			return errFull
		}
		x.slot = r.slots
	}
	if r.method != http.MethodGet {
		if err := x.readBody(); err != nil {
			return err
		}
		if refusal := x.checkWriteQuery(r); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (x *exchange) checkWriteQuery(r *route) *pb.Refusal {
	args := x.http.QueryArgs()
	if args.Len() == 0 || r.readsQuery {
		return nil
	}
	key, _ := x.idempotencyKey() // What is wrong with it is for the route to say.
	return input.WriteQuery(args, x.body, append([]string{"idempotency_key", key}, r.defaults...)...)
}

func (s *Server) serveUnrouted(x *exchange) error {
	routes := s.routesAt(x.http.Path())
	if len(routes) == 0 {
		return pb.Refuse(pb.Refusal_not_found, "there is no route %.200q; /openapi.yaml lists them", x.http.Path())
	}
	if x.http.IsOptions() && s.answerPreflight(x, routes) {
		return nil
	}
	var methods []string
	for _, r := range routes {
		if methods = append(methods, r.method); r.method == http.MethodGet {
			methods = append(methods, http.MethodHead)
		}
	}
	allowed := strings.Join(methods, ", ")
	x.header(fasthttp.HeaderAllow, allowed)
	x.problem(api.MethodNotAllowed, &pb.Refusal{Detail: "this route takes " + allowed})
	return nil
}

func (s *Server) refusalOf(err error) *pb.Refusal {
	if refusal, ok := errors.AsType[*pb.Refusal](err); ok {
		return refusal
	}
	s.complain("a request failed", err)
	return errUnavailable
}

// handleUnreadable answers what fasthttp could not read as a request. It repeats none of it: that may hold a key.
func (s *Server) handleUnreadable(ctx *fasthttp.RequestCtx, err error) {
	defer s.closeOnPanic(ctx)
	x := s.begin(ctx)
	defer x.finish()
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		_ = ctx.Conn().SetWriteDeadline(time.Now().Add(lingerTime))
		x.refuseAsTooSlow()
		return
	}
	_ = ctx.Conn().SetWriteDeadline(time.Now().Add(s.limits.writeTimeout))
	connectionOf(ctx).unread.Store(true)
	if _, ok := errors.AsType[*fasthttp.ErrSmallBuffer](err); ok {
		x.problem(api.HeadersTooLarge, pb.Refuse(pb.Refusal_too_large, "the URL and headers are over %d bytes", maxHeaderBytes))
		return
	}
	x.refuse(pb.Refuse(pb.Refusal_malformed_request, "the request line, a header or the body's framing is not valid HTTP/1.1"))
}

// handleExpect spares a client that asks first from sending a body that is too large.
func (s *Server) handleExpect(ctx *fasthttp.RequestCtx) int {
	defer s.closeOnPanic(ctx)
	// The deadline of the connection's last answer may have passed, and "100 Continue" is a write too.
	_ = ctx.Conn().SetWriteDeadline(time.Now().Add(s.limits.writeTimeout))
	r, parameter := s.find(ctx.Method(), ctx.Path())
	if ctx.Request.Header.ContentLength() <= r.mostBodyBytes() {
		return http.StatusContinue
	}
	x := s.beginOn(ctx, r, parameter)
	defer x.finish()
	connectionOf(ctx).unread.Store(true)
	x.refuse(x.bodyTooLarge())
	return ctx.Response.StatusCode()
}
