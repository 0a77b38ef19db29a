package gateway

import (
	"errors"

	"flashsale/gateway/eventloop"
)

// errPending means that an exchange goes on later.
var errPending = errors.New("the answer is pending")

// loopHandler serves the routes of one event loop, with the same handlers as the server. Its methods run on that loop.
type loopHandler struct {
	server *Server
	loop   eventloop.Loop
	// gatherings and steps have the commands since the last flush. gathered has the gatherings by sale.
	gatherings []*gathering
	steps      []*stepping
	gathered   map[string]*gathering
	// lastFirst is the size of the last flush's first gathering, which a hot sale's next is likely to reach.
	lastFirst int
	// start and submit are method values, which cost an allocation to make.
	start  func(*exchange) error
	submit func()
}

func (s *Server) newLoopHandler(loop eventloop.Loop) eventloop.Handler {
	h := &loopHandler{server: s, loop: loop, gathered: map[string]*gathering{}}
	h.start, h.submit = h.prepare, h.submitAll
	return h
}

// suitsLoop is true of a request without a route too, since a browser's preflight is one.
func suitsLoop(r *route) bool {
	return r == nil || r.inLoop != nil
}

// Serve implements eventloop.Handler.
func (h *loopHandler) Serve(request *eventloop.Request) bool {
	r, parameter := h.server.find(request.Method(), request.Path())
	if !suitsLoop(r) {
		return false
	}
	x := h.server.beginOn(&request.RequestCtx, r, parameter)
	if x.request = request; x.run(h.start) {
		x.send()
	}
	return true
}

func (h *loopHandler) prepare(x *exchange) error {
	if err := h.server.prepare(x); err != nil || x.route == nil {
		return err
	}
	return x.route.inLoop(h, x)
}

// send ends an exchange on its loop.
func (x *exchange) send() {
	request := x.request
	defer request.CloseOnPanic()
	x.end()
	request.Answer()
}

// maxIdleWorkers is for the few handlers that must wait for the views.
const maxIdleWorkers = 64

// serveAside runs a handler that may wait on a goroutine of its own.
func (h *loopHandler) serveAside(x *exchange) error {
	h.server.aside.Go(func() {
		x.run(x.route.serve)
		h.loop.Post(x.send)
	})
	return errPending
}

func (h *loopHandler) readStock(x *exchange) error {
	if page := h.server.pageAtOnce(x); page != nil {
		x.sendStock(page)
		return nil
	}
	return h.serveAside(x)
}

// Flush implements eventloop.Handler.
func (h *loopHandler) Flush() {
	h.server.engine.Together(h.submit)
}

func (h *loopHandler) submitAll() {
	steps, gatherings := h.steps, h.gatherings
	h.steps, h.gatherings = steps[:0], gatherings[:0]
	clear(h.gathered)
	for _, t := range steps {
		t.submit()
	}
	for _, g := range gatherings {
		g.submit()
	}
	if len(gatherings) > 0 {
		h.lastFirst = len(gatherings[0].purchases)
	}
	clear(steps)
	clear(gatherings)
}
