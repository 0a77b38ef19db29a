package rules

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flashsale/events"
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

// market is a whole sale on the bare rules, beside a plain model of who has what.
type market struct {
	now      time.Time
	terms    *pb.Terms
	sale     *Sale
	segments []*Segment
	// mail is every report of a running total that was ever sent. Any may arrive at any time, again, or never.
	mail []func(*rapid.T)

	total int64
	// live has the reservations that hold units; issued has them all, oldest first.
	live   map[string]*pb.StockReserved
	issued []*pb.StockReserved
}

func newMarket(t *rapid.T) *market {
	m := &market{now: time.Unix(1e9, 0), sale: NewSale("s"), live: map[string]*pb.StockReserved{}, terms: &pb.Terms{
		Stock:        rapid.Int64Range(0, 12).Draw(t, "stock"),
		Segments:     rapid.Int32Range(1, 4).Draw(t, "segments"),
		PerUserLimit: rapid.Int64Range(0, 5).Draw(t, "limit"),
		HoldSeconds:  10,
	}}
	created, _ := m.sale.DecideCreate(m.terms)
	m.logSale(t, created)
	for number := range int(m.terms.GetSegments()) {
		m.segments = append(m.segments, NewSegment("s", number, created.GetTerms()))
	}
	m.total = m.terms.GetStock()
	return m
}

func (m *market) logSale(t *rapid.T, payload events.Payload) {
	require.NoError(t, m.sale.Evolve(events.Stamp(payload, m.now, 0, 0)))
}

func (m *market) log(t *rapid.T, s *Segment, payload events.Payload) {
	require.NoError(t, s.Evolve(events.Stamp(payload, m.now, 0, 0)))
	switch e := payload.(type) {
	case *pb.StockReserved:
		m.live[e.GetReservationId()], m.issued = e, append(m.issued, e)
	case *pb.ReservationReleased:
		require.Contains(t, m.live, e.GetReservationId(), "released twice")
		delete(m.live, e.GetReservationId())
	}
}

// decide logs decisions until one has an outcome, or the segment is short.
func (m *market) decide(t *rapid.T, s *Segment, decide func() Decision) *pb.Outcome {
	for {
		decision := decide()
		if decision.Event != nil {
			m.log(t, s, decision.Event)
		}
		if decision.Outcome != nil || decision.Event == nil {
			return decision.Outcome
		}
	}
}

func (m *market) units(user string) (units int64) {
	for _, r := range m.live {
		if user == "" || r.GetUserId() == user {
			units += r.GetQuantity()
		}
	}
	return units
}

func (m *market) remaining() int64 { return m.total - m.units("") }

func (m *market) receive(t *rapid.T, segment int, total int64) {
	if received := m.segments[segment].DecideReceive(total); received != nil {
		m.log(t, m.segments[segment], received)
	}
}

func (m *market) reclaim(t *rapid.T, segment int, total int64) {
	if reclaimed := m.sale.DecideReclaim(segment, total); reclaimed != nil {
		m.logSale(t, reclaimed)
	}
}

// giveBack has a segment return its free stock. The report is only mailed.
func (m *market) giveBack(t *rapid.T, segment int) {
	s := m.segments[segment]
	for expiry := s.DecideExpiry(m.now); expiry != nil; expiry = s.DecideExpiry(m.now) {
		m.log(t, s, expiry)
	}
	if returned := s.DecideReturn(); returned != nil {
		m.log(t, s, returned)
		m.mail = append(m.mail, func(t *rapid.T) { m.reclaim(t, segment, returned.GetReturnedTotal()) })
	}
}

// grant answers asks from the pool. The reports are only mailed.
func (m *market) grant(t *rapid.T, asks []*pb.Ask) {
	for _, granted := range m.sale.DecideGrants(asks, m.sale.Pool()) {
		m.logSale(t, granted)
		m.mail = append(m.mail, func(t *rapid.T) { m.receive(t, int(granted.GetSegment()), granted.GetGrantedTotal()) })
	}
}

// recall is a complete one, which must finish every broken move.
func (m *market) recall(t *rapid.T) (found int64) {
	for segment, s := range m.segments {
		m.receive(t, segment, m.sale.Granted(segment))
		m.giveBack(t, segment)
		m.reclaim(t, segment, s.Returned())
	}
	require.Equal(t, m.remaining(), m.sale.Pool(), "a recall must find every free unit")
	return m.sale.Pool()
}

func (m *market) home(user string) int { return HomeSegment(user, len(m.segments)) }

// try reports whether the purchase is settled, and holds its outcome against the model.
func (m *market) try(t *rapid.T, p *pb.Purchase) bool {
	s := m.segments[m.home(p.GetUserId())]
	earlier := slices.IndexFunc(m.issued, func(r *pb.StockReserved) bool {
		return p.GetIdempotencyKey() != "" && r.GetIdempotencyKey() == p.GetIdempotencyKey() && r.GetUserId() == p.GetUserId()
	})
	issued := len(m.issued)
	outcome := m.decide(t, s, func() Decision { return s.DecidePurchase(p, m.now, uint64(issued)) })
	switch {
	case earlier >= 0 && m.issued[earlier].GetQuantity() == p.GetQuantity() && m.issued[earlier].GetConfirmed() == p.GetConfirm():
		require.True(t, outcome.GetReplayed())
		require.Equal(t, m.issued[earlier].GetReservationId(), outcome.GetReservation().GetId())
	case earlier >= 0:
		require.Equal(t, pb.Refusal_idempotency_key_reused, outcome.GetRefusal().GetCode())
	case outcome.GetRefusal() != nil:
		require.Equal(t, pb.Refusal_limit_reached, outcome.GetRefusal().GetCode())
		require.Positive(t, m.terms.GetPerUserLimit())
		require.Greater(t, m.units(p.GetUserId())+p.GetQuantity(), m.terms.GetPerUserLimit())
	case outcome != nil:
		issued++
	}
	require.Len(t, m.issued, issued)
	return outcome != nil
}

// rush settles purchases that arrive together, in rounds.
func (m *market) rush(t *rapid.T) {
	waiting := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *pb.Purchase {
		return &pb.Purchase{
			UserId:         fmt.Sprint("buyer-", rapid.IntRange(0, 5).Draw(t, "buyer")),
			Quantity:       rapid.Int64Range(1, 4).Draw(t, "quantity"),
			Confirm:        rapid.Bool().Draw(t, "confirm"),
			IdempotencyKey: rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "key"),
		}
	}), 1, 8).Draw(t, "purchases")
	waiting = slices.DeleteFunc(waiting, func(p *pb.Purchase) bool { return m.try(t, p) })

	for len(waiting) > 0 {
		found, before := m.recall(t), len(waiting)
		var asks []*pb.Ask
		for _, p := range waiting {
			asks = append(asks, &pb.Ask{Segment: int32(m.home(p.GetUserId())), Quantities: []int64{p.GetQuantity()}})
		}
		m.grant(t, asks)
		waiting = slices.DeleteFunc(waiting, func(p *pb.Purchase) bool {
			m.receive(t, m.home(p.GetUserId()), m.sale.Granted(m.home(p.GetUserId())))
			if m.try(t, p) {
				return true
			}
			soldOut := Judge(p.GetQuantity(), pb.Grant_complete, found) == NotThere
			if soldOut {
				require.Less(t, m.remaining(), p.GetQuantity(), "a false sold out")
			}
			return soldOut
		})
		require.Less(t, len(waiting), before, "a round must settle somebody")
	}
}

func (m *market) step(t *rapid.T) {
	if len(m.issued) == 0 {
		t.Skip("nothing is reserved")
	}
	r := rapid.SampledFrom(m.issued).Draw(t, "reservation")
	step := &pb.Step{
		ReservationId: r.GetReservationId(),
		Action:        pb.Step_Action(rapid.IntRange(0, 4).Draw(t, "action")),
		ExpiresAtUs:   m.now.Add(12 * time.Second).UnixMicro(),
	}
	s := m.segments[m.home(r.GetUserId())]
	require.NotNil(t, m.decide(t, s, func() Decision { return s.DecideStep(step, m.now) }))
}

func (m *market) adjust(t *rapid.T) {
	a := &pb.Adjustment{Delta: rapid.Int64Range(-4, 4).Draw(t, "delta")}
	adjusted, _ := m.sale.DecideAdjustment(a)
	if adjusted == nil {
		m.recall(t)
		adjusted, _ = m.sale.DecideAdjustment(a)
	}
	require.Equal(t, m.remaining()+a.GetDelta() >= 0, adjusted != nil)
	if adjusted != nil {
		m.logSale(t, adjusted)
		m.total += a.GetDelta()
	}
}

func (m *market) check(t *rapid.T) {
	require.GreaterOrEqual(t, m.remaining(), int64(0), "oversold")
	located := m.sale.Pool()
	for segment, s := range m.segments {
		located += s.Free() + m.sale.Granted(segment) - s.received.Sum() + s.Returned() - m.sale.reclaimed[segment].Sum()
	}
	require.Equal(t, m.remaining(), located, "every free unit is in one place")
	for _, r := range m.live {
		if limit := m.terms.GetPerUserLimit(); limit > 0 {
			require.LessOrEqual(t, m.units(r.GetUserId()), limit)
		}
	}
}

func TestRandomCommandsAndBrokenMovesKeepThePromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMarket(t)
		segment := rapid.IntRange(0, len(m.segments)-1)
		t.Repeat(map[string]func(*rapid.T){
			"":       m.check,
			"rush":   m.rush,
			"step":   m.step,
			"adjust": m.adjust,
			"wait": func(t *rapid.T) {
				m.now = m.now.Add(time.Duration(rapid.IntRange(1, 10).Draw(t, "seconds")) * time.Second)
			},
			"give back": func(t *rapid.T) { m.giveBack(t, segment.Draw(t, "segment")) },
			"grant": func(t *rapid.T) {
				m.grant(t, []*pb.Ask{{Segment: int32(segment.Draw(t, "segment")), Quantities: []int64{rapid.Int64Range(1, 3).Draw(t, "units")}}})
			},
			"deliver": func(t *rapid.T) {
				if len(m.mail) == 0 {
					t.Skip("nothing was sent")
				}
				m.mail[rapid.IntRange(0, len(m.mail)-1).Draw(t, "report")](t)
			},
		})
		m.recall(t)
	})
}
