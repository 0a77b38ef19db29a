package gateway

import (
	"slices"
	"time"

	"flashsale/gateway/auth"
	"flashsale/gateway/eventloop"
	pb "flashsale/proto/flashsale/v1"
)

// parked is all that is kept of an exchange while the engine has its command. The rest serves the next request, and so
// stays in the processor's cache however many wait. It is the zero value once the exchange has gone on.
type parked struct {
	request    eventloop.Parked
	route      *route
	caller     auth.Caller
	buyersStep *pb.Step
	began      time.Time
}

func (x *exchange) park() parked {
	p := parked{request: x.request.Park(), route: x.route, caller: x.caller, buyersStep: x.buyersStep, began: x.began}
	_ = x.Close()
	return p
}

// unpark gives out each exchange once. After a panic in a submission, the engine may still answer a command that has been failed.
func (s *Server) unpark(p *parked) *exchange {
	if p.route == nil {
		return nil
	}
	request := p.request.Resume()
	x := s.beginOn(&request.RequestCtx, p.route, "")
	x.request, x.caller, x.buyersStep, x.began = request, p.caller, p.buyersStep, p.began
	*p = parked{}
	s.allowOrigins(x)
	return x
}

func (s *Server) fail(p *parked) {
	if x := s.unpark(p); x != nil {
		x.answerPanic()
		x.send()
	}
}

// gathering is one sale's purchases, which go to the engine together.
type gathering struct {
	handler   *loopHandler
	sale      string
	exchanges []parked
	purchases []*pb.Purchase
	// The lists begin here, since with many sales most have one entry.
	firstExchange [1]parked
	firstPurchase [1]*pb.Purchase
}

// gather keeps a purchase for Flush, so that those which arrive together reach their segments together.
func (h *loopHandler) gather(x *exchange) error {
	purchase, refusal := x.readPurchase()
	if refusal != nil {
		return refusal
	}
	g := h.gathered[x.parameter]
	if g == nil {
		g = &gathering{handler: h, sale: x.parameter}
		g.exchanges, g.purchases = g.firstExchange[:0], g.firstPurchase[:0]
		if len(h.gathered) == 0 && h.lastFirst > 1 {
			g.exchanges, g.purchases = make([]parked, 0, h.lastFirst), make([]*pb.Purchase, 0, h.lastFirst)
		}
		h.gathered[g.sale], h.gatherings = g, append(h.gatherings, g)
		h.loop.FlushSoon()
	}
	g.exchanges, g.purchases = append(g.exchanges, x.park()), append(g.purchases, purchase)
	return errPending
}

func (g *gathering) submit() {
	s := g.handler.server
	err := s.contain(func() error {
		s.engine.Submit(g.sale, g.purchases, g.take)
		return nil
	})
	if err != nil {
		for i := range g.exchanges {
			s.fail(&g.exchanges[i])
		}
	}
}

// take runs on the engine's goroutine, and must not block.
func (g *gathering) take(indexes []int, outcomes []*pb.Outcome) {
	h := g.handler
	if !slices.ContainsFunc(outcomes, needsRank) {
		h.loop.Post(func() { g.answer(indexes, outcomes) })
		return
	}
	for n, i := range indexes { // One buyer's rank must not keep another waiting.
		go func() {
			err := h.server.contain(func() error {
				h.server.rankReplays(outcomes[n : n+1])
				h.loop.Post(func() { g.answer(indexes[n:n+1], outcomes[n:n+1]) })
				return nil
			})
			if err != nil {
				h.loop.Post(func() { h.server.fail(&g.exchanges[i]) })
			}
		}()
	}
}

func (g *gathering) answer(indexes []int, outcomes []*pb.Outcome) {
	s := g.handler.server
	err := s.contain(func() error {
		s.countAll(g.sale, outcomes)
		for n, i := range indexes {
			if x := s.unpark(&g.exchanges[i]); x != nil {
				x.run(func(x *exchange) error { return x.answerPurchase(outcomes[n]) })
				x.send()
			}
		}
		return nil
	})
	if err != nil {
		for _, i := range indexes {
			s.fail(&g.exchanges[i])
		}
	}
}

// stepping is a step on its way to the engine and back.
type stepping struct {
	handler  *loopHandler
	exchange parked
	step     *pb.Step
	outcome  *pb.Outcome
}

func (h *loopHandler) gatherStep(x *exchange) error {
	step, err := x.firstStep()
	if err != nil {
		return err
	}
	h.proceed(x, step)
	return errPending
}

// proceed keeps an exchange's next step for Flush, or else sends its answer.
func (h *loopHandler) proceed(x *exchange, next *pb.Step) {
	if next == nil {
		x.send()
		return
	}
	h.steps = append(h.steps, &stepping{handler: h, exchange: x.park(), step: next})
	h.loop.FlushSoon()
}

func (t *stepping) submit() {
	s := t.handler.server
	err := s.contain(func() error {
		s.engine.SubmitStep(t.step, t.take)
		return nil
	})
	if err != nil {
		s.fail(&t.exchange)
	}
}

// take runs on the engine's goroutine, and must not block.
func (t *stepping) take(outcome *pb.Outcome) {
	t.outcome = outcome
	t.handler.loop.Post(t.resume)
}

// resume leaves the loop only for the rank of an entry.
func (t *stepping) resume() {
	h := t.handler
	switch x := h.server.unpark(&t.exchange); {
	case x == nil:
	case isEntry(t.outcome):
		h.server.aside.Go(func() {
			next := t.conclude(x)
			h.loop.Post(func() { h.proceed(x, next) })
		})
	default:
		h.proceed(x, t.conclude(x))
	}
}

func (t *stepping) conclude(x *exchange) (next *pb.Step) {
	x.run(func(x *exchange) (err error) {
		next, err = x.afterStep(t.outcome)
		return err
	})
	return next
}
