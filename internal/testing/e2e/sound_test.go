package e2e

import (
	"cmp"

	"github.com/stretchr/testify/require"

	"flashsale/internal/client"
	"flashsale/internal/testing/rig"
	pb "flashsale/proto/flashsale/v1"
)

type units struct{ remaining, held, sold int64 }

func (s *sale) stock() client.Stock {
	s.Helper()
	return must(s, func() (client.Stock, error) { return s.api.Stock(s.Context(), s.id) })
}

func (s *sale) awaitStock(expected units) {
	s.Helper()
	rig.Await(s, "the stock view", func() error {
		stock := s.stock()
		return want(expected, units{stock.Remaining, stock.Held, stock.Sold})
	})
}

func (s *sale) awaitState(state string) {
	s.Helper()
	rig.Await(s, "the sale's state", func() error { return want(state, s.stock().State) })
}

func (s *sale) orders(query client.OrderQuery) []client.Reservation {
	s.Helper()
	query.SaleID = s.id
	return must(s, func() ([]client.Reservation, error) { return s.api.AllOrders(s.Context(), query) })
}

// ledger is what the feed says, folded here so that the node is not its own only witness.
type ledger struct {
	total    int64
	units    units
	statuses map[string]string
}

func (s *sale) ledger() ledger {
	s.Helper()
	l, quantities := ledger{statuses: map[string]string{}}, map[string]int64{}
	for _, event := range s.events() {
		switch e := event.Payload.(type) {
		case *pb.SaleCreated:
			l.total = e.GetTerms().GetStock()
		case *pb.StockAdjusted:
			l.total += e.GetDelta()
		case *pb.StockReserved:
			require.Empty(s, l.statuses[e.GetReservationId()], "an id was issued twice")
			quantities[e.GetReservationId()] = e.GetQuantity()
			l.statuses[e.GetReservationId()] = "held"
			if e.GetConfirmed() {
				l.statuses[e.GetReservationId()] = "confirmed"
			}
		case *pb.ReservationConfirmed:
			l.statuses[e.GetReservationId()] = "confirmed"
		case *pb.ReservationReleased:
			l.statuses[e.GetReservationId()] = e.GetReason().String()
		}
	}
	byStatus := map[string]int64{}
	for id, status := range l.statuses {
		byStatus[status] += quantities[id]
	}
	l.units = units{l.total - byStatus["held"] - byStatus["confirmed"], byStatus["held"], byStatus["confirmed"]}
	return l
}

// requireSound ends every case: remaining + held + sold = total, both views agree with the log, and the audit passes.
func (s *sale) requireSound() {
	s.Helper()
	rig.Await(s, "the views to agree with the log", func() error {
		log, stock := s.ledger(), s.stock()
		require.GreaterOrEqual(s, log.units.remaining, int64(0), "oversold")
		require.Equal(s, stock.Total, stock.Remaining+stock.Held+stock.Sold)
		statuses := map[string]string{}
		orders := s.orders(client.OrderQuery{})
		for _, order := range orders {
			statuses[order.ID] = order.Status
		}
		return cmp.Or(
			want(log.units, units{stock.Remaining, stock.Held, stock.Sold}),
			want(len(log.statuses), len(orders)),
			want(log.statuses, statuses))
	})
	audit := must(s, func() (client.Audit, error) { return s.api.Audit(s.Context(), s.id) })
	require.Empty(s, audit.Findings)
	require.True(s, audit.OK)
	require.Equal(s, s.stock().Total, audit.Remaining+audit.Held+audit.Sold)
}
