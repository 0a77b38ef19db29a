package rules

import (
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// market is a whole sale on the bare rules, beside a plain model of who has what.
type market struct {
	model
	now      time.Time
	sale     *Sale
	segments []*Segment
	// mail is every report of a running total that was ever sent. Any may arrive at any time, again, or never.
	mail []func(*rapid.T)
	// met has what any run has come across.
	met map[string]bool
}

func (m *market) logSale(t *rapid.T, payload events.Payload) {
	require.NoError(t, m.sale.Evolve(events.Stamp(payload, m.now, 0, 0)))
}

func (m *market) log(t *rapid.T, s *Segment, payload events.Payload) {
	e := events.Stamp(payload, m.now, 0, 0)
	require.NoError(t, s.Evolve(e))
	m.enter(t, payload)
	m.met[e.Type()] = true
}

// decide logs decisions until one has an outcome, or the segment is short.
func (m *market) decide(t *rapid.T, s *Segment, decide func() Decision) Decision {
	for {
		decision := decide()
		if decision.Event != nil {
			m.log(t, s, decision.Event)
		}
		if decision.Then != nil {
			m.log(t, s, decision.Then)
		}
		if decision.Outcome != nil || decision.Event == nil {
			return decision
		}
	}
}

func (m *market) home(user string) int { return HomeSegment(user, len(m.segments)) }

func (m *market) allItems() (all domain.ItemSet) {
	for item := range m.sale.Items().Len() {
		all.Add(item)
	}
	return all
}

func (m *market) receive(t *rapid.T, segment int, totals domain.Cart) {
	s := m.segments[segment]
	received := s.DecideReceive(totals)
	if received != nil {
		m.log(t, s, received)
	}
}

func (m *market) reclaim(t *rapid.T, segment int, totals domain.Cart) {
	reclaimed := m.sale.DecideReclaim(segment, totals)
	if reclaimed != nil {
		m.logSale(t, reclaimed)
	}
}

// giveBack has a segment return its free stock of some items. The report is only mailed.
func (m *market) giveBack(t *rapid.T, segment int, items domain.ItemSet) {
	s := m.segments[segment]
	for expiry := s.DecideExpiry(m.now); expiry != nil; expiry = s.DecideExpiry(m.now) {
		m.log(t, s, expiry)
	}
	returned := s.DecideReturn(items, domain.ItemSet{})
	if returned != nil {
		m.log(t, s, returned)
		totals, _ := s.Items().Cart(returned.GetReturnedTotal(), returned.GetTotals())
		m.mail = append(m.mail, func(t *rapid.T) { m.reclaim(t, segment, totals) })
	}
}

// grant answers asks from the pool. The reports are only mailed.
func (m *market) grant(t *rapid.T, asks []*pb.Ask) {
	var wants []Want
	for _, ask := range asks {
		want, known := m.sale.ReadAsk(ask)
		require.True(t, known)
		wants = append(wants, want)
	}
	pool := m.sale.Pool().Part(m.allItems())
	grants := m.sale.DecideGrants(pool, wants, pool, domain.ItemSet{})
	for _, granted := range grants {
		m.logSale(t, granted)
		totals, _ := m.sale.Items().Cart(granted.GetGrantedTotal(), granted.GetTotals())
		m.mail = append(m.mail, func(t *rapid.T) { m.receive(t, int(granted.GetSegment()), totals) })
	}
}

// recall is a complete one, which must finish every broken move of its items.
func (m *market) recall(t *rapid.T, items domain.ItemSet) (found domain.Cart) {
	for segment, s := range m.segments {
		_, granted := s.ReadRecall(m.sale.Recall(segment, items, m.allItems()))
		m.receive(t, segment, granted)
		m.giveBack(t, segment, items)
		m.reclaim(t, segment, s.ReturnedOf(items))
	}
	found = m.sale.Pool().Pick(items)
	for _, u := range found {
		require.Equal(t, m.remaining[m.sale.Items().ID(u.Item)], u.Count, "a recall must find every free unit")
	}
	return found
}

func (m *market) check(t *rapid.T) {
	for item := range m.allItems().All {
		remaining, located := m.remaining[m.sale.Items().ID(item)], m.sale.pool.Of(item)
		require.GreaterOrEqual(t, remaining, int64(0), "oversold")
		for segment, s := range m.segments {
			located += s.FreeOf(item) + m.sale.granted[segment].byItem.Of(item) - s.received.byItem.Of(item) + s.returned.byItem.Of(item) - m.sale.reclaimed[segment].byItem.Of(item)
		}
		require.Equal(t, remaining, located, "every free unit is in one place")
	}
	for user, has := range m.holdings {
		s, byBook := m.segments[m.home(user)], counts{}
		for _, u := range s.book.holdingsOfUser(user) {
			byBook[s.items.ID(u.Item)] = u.Count
		}
		require.Equal(t, has, byBook, "what counts towards %s's limits", user)
		require.Equal(t, has.of(), s.book.unitsOf(user))
	}
}
