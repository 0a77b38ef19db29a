package rules

import (
	"cmp"
	"flag"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func TestMain(m *testing.M) {
	// Flags given on the command line are parsed later, and win.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.steps": "60"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// try reports whether the command is settled, and holds its outcome against the model.
func (m *market) try(t *rapid.T, c *command) bool {
	var decision Decision
	if s := m.segments[m.home(c.user)]; c.step != nil {
		decision = m.tryStep(t, s, c)
	} else {
		decision = m.tryPurchase(t, s, c.purchase)
	}
	if decision.Outcome == nil {
		c.wanted = *decision.Wanted
	}
	return decision.Outcome != nil
}

func (m *market) tryPurchase(t *rapid.T, s *Segment, p *pb.Purchase) Decision {
	earlier := slices.IndexFunc(m.orders, func(o *order) bool {
		return p.GetIdempotencyKey() != "" && o.GetIdempotencyKey() == p.GetIdempotencyKey() && o.GetUserId() == p.GetUserId()
	})
	issued, cart := len(m.orders), countsOf(p.GetItem(), p.GetQuantity(), p.GetLines())
	same := func(o *order) bool {
		return maps.Equal(cart, countsOf("", o.GetQuantity(), o.GetLines())) && o.GetConfirmed() == p.GetConfirm() && maps.Equal(o.GetMetadata(), p.GetMetadata())
	}
	decision := m.decide(t, s, func() Decision { return s.DecidePurchase(p, m.now, uint64(issued)) })
	switch outcome := decision.Outcome; {
	case earlier >= 0 && same(m.orders[earlier]):
		require.True(t, outcome.GetReplayed())
		requireTold(t, m.orders[earlier], outcome.GetReservation())
	case earlier >= 0:
		require.Equal(t, pb.Refusal_idempotency_key_reused, outcome.GetRefusal().GetCode())
	case outcome.GetRefusal() != nil:
		require.Equal(t, pb.Refusal_limit_reached, outcome.GetRefusal().GetCode())
		require.True(t, m.overLimit(p.GetUserId(), cart), "a false limit_reached")
		if first, found := s.book.findBuyer(p.GetUserId()); found && s.book.holdings[first] != nil && m.terms.GetPerUserLimit() == 0 {
			m.met["a group limit judged by kept holdings"] = true
		}
	case outcome != nil:
		require.True(t, same(m.orders[issued]), "a cart is taken whole")
		requireTold(t, m.orders[issued], outcome.GetReservation())
		issued++
	}
	require.Len(t, m.orders, issued)
	return decision
}

func (m *market) tryStep(t *rapid.T, s *Segment, c *command) Decision {
	o, had, wasFinal := c.order, c.order.has, c.order.final
	decision := m.decide(t, s, func() Decision { return s.DecideStep(c.step, m.now) })
	refusal, asked := decision.Outcome.GetRefusal(), countsOf(c.step.GetItem(), c.step.GetQuantity(), c.step.GetLines())
	if told := cmp.Or(decision.Outcome.GetReservation(), refusal.GetReservation()); told != nil {
		requireTold(t, o, told)
	}
	switch {
	case decision.Outcome == nil || refusal != nil:
		require.Equal(t, had, o.has, "a refusal leaves the reservation as it was")
	case c.step.GetAction() == pb.Step_change:
		require.Equal(t, asked, o.has)
	case c.step.GetAction() == pb.Step_refund && decision.Event != nil && asked.of() > 0:
		require.Equal(t, asked.of(), decision.Event.(interface{ GetQuantity() int64 }).GetQuantity())
	}
	switch {
	case refusal.GetCode() == pb.Refusal_limit_reached:
		require.True(t, m.overLimit(c.user, asked.plus(had, -1)), "a false limit_reached")
	case refusal.GetCode() == pb.Refusal_hold_expired && c.step.GetRetake():
		require.True(t, o.final && (wasFinal || m.overLimit(c.user, had)), "a retake fails for a reason, and for good")
	}
	return decision
}

func requireTold(t *rapid.T, o *order, told *pb.Reservation) {
	require.Equal(t, o.GetReservationId(), told.GetId())
	require.Equal(t, o.status, told.GetStatus())
	require.Equal(t, o.has, countsOf("", told.GetQuantity(), told.GetLines()))
	require.Equal(t, o.refunded, told.GetRefundedQuantity())
	require.True(t, maps.Equal(o.GetMetadata(), told.GetMetadata()))
}

// settle takes commands that arrive together through rounds.
func (m *market) settle(t *rapid.T, waiting ...*command) {
	waiting = slices.DeleteFunc(waiting, func(c *command) bool { return m.try(t, c) })
	for len(waiting) > 0 {
		var asks []*pb.Ask
		var wanted domain.Tally
		var lacking domain.ItemSet
		for _, c := range waiting {
			asks = append(asks, m.segments[m.home(c.user)].Ask([]domain.Cart{c.wanted}))
			wanted.Add(c.wanted, +1)
		}
		for item, count := range wanted {
			if count > m.sale.pool.Of(item) {
				lacking.Add(item)
			}
		}
		found, before := m.recall(t, lacking), len(waiting)
		remaining := m.remaining
		m.grant(t, asks)
		waiting = slices.DeleteFunc(waiting, func(c *command) bool {
			m.receive(t, m.home(c.user), m.sale.GrantedOf(m.home(c.user), m.allItems()))
			return m.try(t, c) || m.soldOut(t, c, found, remaining)
		})
		require.Less(t, len(waiting), before, "a round must settle a cart")
	}
}

// soldOut reports whether a round has refused the command. Its item must be short of what remained at the recall.
func (m *market) soldOut(t *rapid.T, c *command, found domain.Cart, remaining counts) bool {
	verdict, short := Judge(c.wanted, pb.Grant_complete, found)
	if verdict != NotThere {
		return false
	}
	s, item := m.segments[m.home(c.user)], m.sale.Items().ID(short.Item)
	decision, needs := s.DecideSoldOut(short), countsOf(c.purchase.GetItem(), c.purchase.GetQuantity(), c.purchase.GetLines())
	if c.step != nil {
		decision = m.decide(t, s, func() Decision { return s.DecideStepSoldOut(c.step, short, m.now) })
		needs = countsOf(c.step.GetItem(), c.step.GetQuantity(), c.step.GetLines()).plus(c.order.has, -1)
		requireTold(t, c.order, decision.Outcome.GetRefusal().GetReservation())
		m.met["sold out for a "+c.step.GetAction().String()] = true
	}
	if refusal := decision.Outcome.GetRefusal(); c.step.GetRetake() {
		require.True(t, c.order.final && refusal.GetCode() == pb.Refusal_hold_expired)
		needs = c.order.has
	} else {
		require.Equal(t, pb.Refusal_sold_out, refusal.GetCode())
		require.Equal(t, counts{item: remaining[item]}, counts{refusal.GetItem(): refusal.GetRemaining()})
	}
	require.Less(t, remaining[item], needs[item], "a false sold out")
	return true
}

func (m *market) rush(t *rapid.T) {
	m.settle(t, rapid.SliceOfN(rapid.Custom(m.drawCommand), 1, 8).Draw(t, "commands")...)
}

// churn gives a buyer so many reservations that the book keeps their holdings.
func (m *market) churn(t *rapid.T) {
	user, item := anyBuyer.Draw(t, "buyer"), rapid.SampledFrom(m.ids()).Draw(t, "item")
	for range longChain / 2 {
		issued := len(m.orders)
		if m.settle(t, &command{user: user, purchase: &pb.Purchase{UserId: user, Item: item, Quantity: 1}}); len(m.orders) == issued {
			return
		}
		o := m.orders[issued]
		m.settle(t, &command{user: user, order: o, step: &pb.Step{ReservationId: o.GetReservationId(), Action: pb.Step_cancel}})
	}
}

// payLate retakes a hold whose units others have had a chance to buy.
func (m *market) payLate(t *rapid.T) {
	held := slices.IndexFunc(m.orders, func(o *order) bool { return o.status == pb.Reservation_held })
	if held < 0 {
		t.Skip("nothing is held")
	}
	o := m.orders[held]
	m.now = m.now.Add(time.Minute)
	m.rush(t)
	m.settle(t, &command{user: o.GetUserId(), order: o, step: &pb.Step{ReservationId: o.GetReservationId(), Action: pb.Step_confirm, Retake: true}})
}

func (m *market) adjust(t *rapid.T) {
	a := &pb.Adjustment{Item: rapid.SampledFrom(m.ids()).Draw(t, "item"), Delta: rapid.Int64Range(-4, 4).Draw(t, "delta")}
	adjusted, _ := m.sale.DecideAdjustment(a)
	if adjusted == nil {
		var item domain.ItemSet
		item.AddCart(m.sale.Withdrawn(a))
		m.recall(t, item)
		adjusted, _ = m.sale.DecideAdjustment(a)
	}
	require.Equal(t, m.remaining[a.GetItem()]+a.GetDelta() >= 0, adjusted != nil)
	if adjusted != nil {
		m.logSale(t, adjusted)
		m.remaining = m.remaining.plus(counts{a.GetItem(): a.GetDelta()}, +1)
	}
}

func (m *market) patch(t *rapid.T) {
	patch := &pb.TermsPatch{PerUserLimit: new(rapid.Int64Range(0, 5).Draw(t, "limit")), Limits: &pb.TermsPatch_Limits{Limits: m.drawLimits(t)}}
	m.terms.PerUserLimit, m.terms.Limits = patch.GetPerUserLimit(), patch.GetLimits().GetLimits()
	if count := len(m.terms.GetItems()); count > 0 && count < len(sizes) && rapid.Bool().Draw(t, "adds an item") {
		patch.Items, m.terms.Items = []*pb.TermsPatch_ItemPatch{{Id: sizes[count]}}, append(m.terms.Items, &pb.Item{Id: sizes[count]})
	}
	changed, refusal := m.sale.DecidePatch(patch, noon)
	if require.Nil(t, refusal); changed == nil {
		return
	}
	m.logSale(t, changed)
	for _, s := range m.segments {
		m.log(t, s, s.DecideAdopt(&pb.TermsAdopted{Terms: changed.GetTerms()}))
	}
}

func TestRandomCommandsAndBrokenMovesKeepThePromises(t *testing.T) {
	met := map[string]bool{}
	rapid.Check(t, func(t *rapid.T) {
		m := newMarket(t, met)
		segment := rapid.IntRange(0, len(m.segments)-1)
		t.Repeat(map[string]func(*rapid.T){
			"":       m.check,
			"rush":   m.rush,
			"single": func(t *rapid.T) { m.settle(t, m.drawCommand(t)) },
			"churn":  m.churn,
			"late":   m.payLate,
			"adjust": m.adjust,
			"patch":  m.patch,
			"wait": func(t *rapid.T) {
				m.now = m.now.Add(time.Duration(rapid.IntRange(1, 10).Draw(t, "seconds")) * time.Second)
			},
			"give back": func(t *rapid.T) { m.giveBack(t, segment.Draw(t, "segment"), m.allItems()) },
			"grant": func(t *rapid.T) {
				item, quantity, lines := m.drawCart(t)
				cart, _ := readCart(m.sale.Items(), item, quantity, lines)
				m.grant(t, []*pb.Ask{m.segments[segment.Draw(t, "segment")].Ask([]domain.Cart{cart})})
			},
			"deliver": func(t *rapid.T) {
				if len(m.mail) == 0 {
					t.Skip("nothing was sent")
				}
				m.mail[rapid.IntRange(0, len(m.mail)-1).Draw(t, "report")](t)
			},
		})
		m.recall(t, m.allItems())
	})
	if testing.Short() {
		return // rapid has then run a fifth of its checks, which is too few to meet every case.
	}
	require.Subset(t, slices.Collect(maps.Keys(met)), []string{
		"ReservationChanged", "UnitsRefunded", "ReservationRetaken", "RetakeRuledOut",
		"sold out for a change", "sold out for a confirm", "a group limit judged by kept holdings",
	})
}
