package gateway

import (
	"errors"
	"slices"

	"flashsale/gateway/eventloop"
	pb "flashsale/proto/flashsale/v1"
)

// errPending means that an exchange goes on later.
var errPending = errors.New("the answer is pending")

// loopHandler serves the routes of one event loop, with the same handlers as the server. Its methods run on that loop.
type loopHandler struct {
	server *Server
	loop   eventloop.Loop
	// gathered has each sale's purchases since the last flush, and steps the steps.
	gathered map[string]*gathering
	steps    []*stepping
	// start and submit are method values, which cost an allocation to make.
	start  func(*exchange) error
	submit func()
}

// gathering is one sale's purchases, which go to the engine together.
type gathering struct {
	// exchanges has nil for each that has been answered.
	exchanges []*exchange
	purchases []*pb.Purchase
	// The lists begin here, since with many sales most have one entry.
	firstExchange [1]*exchange
	firstPurchase [1]*pb.Purchase
}

// stepping is a step on its way to the engine and back.
type stepping struct {
	handler *loopHandler
	// exchange is nil once the step has been concluded.
	exchange *exchange
	step     *pb.Step
	outcome  *pb.Outcome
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
	if stock := h.server.views.StockInMemory(x.parameter); stock != nil {
		x.sendStock(h.server.pageOf(x.parameter, stock, x.http.Time()))
		return nil
	}
	return h.serveAside(x)
}

// gather keeps a purchase for Flush, so that those which arrive together reach their segments together.
func (h *loopHandler) gather(x *exchange) error {
	purchase, refusal := x.readPurchase()
	if refusal != nil {
		return refusal
	}
	g := h.gathered[x.parameter]
	if g == nil {
		g = new(gathering)
		g.exchanges, g.purchases = g.firstExchange[:0], g.firstPurchase[:0]
		h.loop.FlushSoon()
		h.gathered[x.parameter] = g
	}
	g.exchanges, g.purchases = append(g.exchanges, x), append(g.purchases, purchase)
	return errPending
}

func (h *loopHandler) gatherStep(x *exchange) error {
	step, err := x.firstStep()
	if err != nil {
		return err
	}
	h.keepStep(x, step)
	return errPending
}

func (h *loopHandler) keepStep(x *exchange, step *pb.Step) {
	h.steps = append(h.steps, &stepping{handler: h, exchange: x, step: step})
	h.loop.FlushSoon()
}

// take runs on the engine's goroutine, and must not block.
func (s *stepping) take(outcome *pb.Outcome) {
	s.outcome = outcome
	s.handler.loop.Post(s.resume)
}

// resume leaves the loop only for the rank of an entry.
func (s *stepping) resume() {
	h, x := s.handler, s.exchange
	switch s.exchange = nil; {
	case x == nil:
	case isEntry(s.outcome):
		h.server.aside.Go(func() {
			next := s.conclude(x)
			h.loop.Post(func() { h.proceed(x, next) })
		})
	default:
		h.proceed(x, s.conclude(x))
	}
}

func (s *stepping) conclude(x *exchange) (next *pb.Step) {
	x.run(func(x *exchange) (err error) {
		next, err = x.afterStep(s.outcome)
		return err
	})
	return next
}

func (h *loopHandler) proceed(x *exchange, next *pb.Step) {
	if next != nil {
		h.keepStep(x, next)
	} else {
		x.send()
	}
}

// Flush implements eventloop.Handler.
func (h *loopHandler) Flush() {
	h.server.engine.Together(h.submit)
}

func (h *loopHandler) submitAll() {
	steps := h.steps
	h.steps = nil
	for _, s := range steps {
		err := h.server.contain(func() error {
			h.server.engine.SubmitStep(s.step, s.take)
			return nil
		})
		if x := s.exchange; err != nil {
			s.exchange = nil // The engine may still answer.
			x.answerPanic()
			x.send()
		}
	}
	for sale, g := range h.gathered {
		delete(h.gathered, sale)
		err := h.server.contain(func() error {
			h.server.engine.Submit(sale, g.purchases, func(indexes []int, outcomes []*pb.Outcome) { h.takeOutcomes(sale, g, indexes, outcomes) })
			return nil
		})
		if err != nil {
			for i := range g.exchanges {
				g.fail(i)
			}
		}
	}
}

// takeOutcomes runs on the engine's goroutine, and must not block.
func (h *loopHandler) takeOutcomes(sale string, g *gathering, indexes []int, outcomes []*pb.Outcome) {
	if !slices.ContainsFunc(outcomes, needsRank) {
		h.loop.Post(func() { h.answerPurchases(sale, g, indexes, outcomes) })
		return
	}
	for n, i := range indexes { // One buyer's rank must not keep another waiting.
		go func() {
			err := h.server.contain(func() error {
				h.server.rankReplays(outcomes[n : n+1])
				h.loop.Post(func() { h.answerPurchases(sale, g, indexes[n:n+1], outcomes[n:n+1]) })
				return nil
			})
			if err != nil {
				h.loop.Post(func() { g.fail(i) })
			}
		}()
	}
}

func (h *loopHandler) answerPurchases(sale string, g *gathering, indexes []int, outcomes []*pb.Outcome) {
	err := h.server.contain(func() error {
		h.server.countAll(sale, outcomes)
		for n, i := range indexes {
			if x := g.claim(i); x != nil {
				x.run(func(x *exchange) error { return x.answerPurchase(outcomes[n]) })
				x.send()
			}
		}
		return nil
	})
	if err != nil {
		for _, i := range indexes {
			g.fail(i)
		}
	}
}

// claim gives out each exchange once. After a panic in Submit, the engine may still answer a purchase whose exchange has
// been failed, and reused for another request.
func (g *gathering) claim(i int) (x *exchange) {
	x, g.exchanges[i] = g.exchanges[i], nil
	return x
}

func (g *gathering) fail(i int) {
	if x := g.claim(i); x != nil {
		x.answerPanic()
		x.send()
	}
}
