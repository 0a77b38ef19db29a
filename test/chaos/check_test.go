//go:build linux

package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	"flashsale/test/rig"
)

func (s *site) check(struck int) {
	t, api := s.t, s.nodes[0].api
	var stock client.Audit
	for _, id := range []string{dropSale, sale} {
		await(t, "every hold to end", func() bool {
			var err error
			stock, err = api.Audit(t.Context(), id)
			return err == nil && stock.Held == 0
		})
	}
	log, err := api.Events(t.Context(), client.EventQuery{})
	require.NoError(t, err)
	t.Logf("%d faults, %d events", struck, len(log))

	h := s.checkHistory(slices.DeleteFunc(slices.Clone(log), func(e events.Recorded) bool { return e.Stream.Sale != sale }), stock.Total, struck)
	s.sellTheRest(sale, "", stock.Remaining)
	s.checkViews(stock.Total, h)
	s.checkDrop(log)
	s.checkDraws()
	s.checkCatalogues()
	s.checkWebhook(log)
	if s.kafka != nil {
		s.checkTopic(log)
	}
}

func (s *site) checkHistory(log []events.Recorded, total int64, struck int) *history {
	t := s.t
	h, err := newHistory(s.crowd.attempts, s.crowd.restocks, log)
	require.NoError(t, err)
	answers := map[string]int{}
	for _, a := range h.attempts {
		answers[a.code]++
	}
	t.Logf("the plain sale has %d reservations, from %d requests; answers by code: %v", len(h.stored), len(h.attempts), answers)
	require.Greater(t, len(h.stored), 50*struck, "too little traffic")
	for _, code := range []string{"sold_out", "limit_reached", noAnswer} {
		require.Positive(t, answers[code], "nobody met %s", code)
	}

	given := int64(openingStock)
	for _, r := range s.crowd.restocks {
		given += r.units
	}
	s.requireRestocksCountOnce(given, total)

	if len(s.losses) > 0 { // Restocks and releases are lost too, so nobody knows what was free.
		lost := h.forgive(s.losses)
		t.Logf("%d promotions lost %d acknowledged purchases", len(s.losses), lost)
		require.Positive(t, lost, "the standby should have lagged")
		require.NotEmpty(t, h.stored, "no buyer is left to check")
		require.NoError(t, errors.Join(h.checkAgainstLog(), h.checkBuyers()))
		return h
	}
	require.NoError(t, h.check())
	require.True(t, s.disk.Folder != "" || slices.ContainsFunc(h.attempts, func(a attempt) bool { // A full disk stores nothing.
		r := h.stored[a.id()]
		return a.action == "" && a.inDoubt() && r != nil && r.decided.After(a.sent) && r.decided.Before(a.answered)
	}), "no buyer was left in doubt about a purchase that was stored")
	return h
}

// requireRestocksCountOnce allows for lost ones, where the log has lost events.
func (s *site) requireRestocksCountOnce(given, total int64) {
	require.LessOrEqual(s.t, total, given, "units were made up")
	if len(s.losses) == 0 {
		require.Equal(s.t, given, total, "a restock was lost")
	}
}

// sellTheRest shows that no unit of an item is stranded.
func (s *site) sellTheRest(sale, item string, remaining int64) {
	for number := 0; remaining >= 0; number++ {
		purchase := client.Purchase{
			UserID: fmt.Sprint("last-", item, number), Item: item, Quantity: max(1, min(remaining, shoeLimit)), Confirm: true, IdempotencyKey: "k",
		}
		var err error
		await(s.t, "an answer", func() bool {
			_, _, err = s.nodes[number%len(s.nodes)].api.Reserve(s.t.Context(), sale, purchase)
			return err == nil || !client.Transient(err)
		})
		if remaining -= purchase.Quantity; remaining >= 0 {
			require.NoError(s.t, err, "stranded")
		} else {
			require.Equal(s.t, "sold_out", client.Code(err), "oversold")
		}
	}
}

func requireAudit(t *testing.T, n *node, sale string) {
	report, err := n.api.Audit(t.Context(), sale)
	require.NoError(t, err)
	require.True(t, report.OK, report.Findings)
}

func (s *site) checkViews(total int64, h *history) {
	t := s.t
	for _, n := range s.nodes {
		await(t, "the stock view to show the end", func() bool {
			stock, err := n.api.Stock(t.Context(), sale)
			return err == nil && stock.Sold == total && stock.Remaining == 0
		})
		requireAudit(t, n, sale)
	}
	rig.Await(t, "the order table to hold every sale", func() error {
		orders, err := s.nodes[0].api.AllOrders(t.Context(), client.OrderQuery{SaleID: sale, Limit: 1000})
		rows, sold := map[string]bool{}, int64(0)
		for _, order := range orders {
			if rows[order.ID] = true; order.Status == "confirmed" {
				sold += order.Quantity
			}
		}
		for _, r := range h.stored {
			if err == nil && (!rows[r.GetReservationId()] || sold != total) {
				err = fmt.Errorf("it has %d of %d units, or lacks %s", sold, total, r.GetReservationId())
			}
		}
		return err
	})
}

// checkTopic is that Kafka has every event, and each stream's first copies in order.
func (s *site) checkTopic(log []events.Recorded) {
	rig.Await(s.t, "the topic to be complete", func() error {
		first := map[string]int{}
		for place, record := range s.kafka[0].Records(s.t, topic) {
			var event struct{ ID string }
			require.NoError(s.t, json.Unmarshal([]byte(record.Payload), &event))
			if first[event.ID] == 0 {
				first[event.ID] = place + 1
			}
		}
		last := map[events.Stream]int{}
		for _, e := range log {
			place := first[e.ID.String()]
			if place == 0 {
				return fmt.Errorf("it lacks %s %d", e.Stream, e.Revision)
			}
			require.Greater(s.t, place, last[e.Stream], "%s %d is out of order", e.Stream, e.Revision)
			last[e.Stream] = place
		}
		return nil
	})
}
