//go:build linux

package chaos

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/client"
	"flashsale/internal/testing/rig"
)

var (
	faults = flag.Int("faults", 0, "strike the three stacks at least this often together; every fault strikes at least once")
	seed   = flag.Uint64("seed", 1, "chooses the order of the faults, their victims, and what buyers do")
)

func TestChaos(t *testing.T) {
	for _, stack := range []struct {
		name   string
		start  func(*testing.T) *site
		faults []fault
		// percent is its share of -faults.
		percent int
	}{
		{"three nodes", clusterSite, clusterFaults, 60},
		{"embedded", embeddedSite, embeddedFaults, 20},
		{"EventStoreDB double", doubleSite, doubleFaults, 20},
	} {
		t.Run(stack.name, func(t *testing.T) {
			t.Parallel()
			s := stack.start(t)
			s.awaitWhole()
			// So many segments leave no node without one.
			_, _, err := s.nodes[0].api.CreateSale(t.Context(), sale,
				client.Terms{Stock: openingStock, Segments: 32, PerUserLimit: new(int64(buyerLimit)), HoldSeconds: 2})
			require.NoError(t, err)
			s.crowd = startCrowd(s)

			random, struck := rand.New(rand.NewPCG(*seed, 0)), 0
			for struck == 0 || struck*100 < *faults*stack.percent {
				for _, i := range random.Perm(len(stack.faults)) {
					s.crowd.awaitSales(t)
					victim := random.IntN(len(s.nodes))
					t.Logf("node %d: %s", victim, stack.faults[i].name)
					stack.faults[i].strike(s, s.nodes[victim])
					s.awaitWhole()
					struck++
				}
			}
			s.crowd.awaitSales(t)
			s.crowd.stop()
			s.check(struck)
		})
	}
}

func (s *site) check(struck int) {
	t, api := s.t, s.nodes[0].api
	total := int64(openingStock)
	for _, r := range s.crowd.restocks {
		total += r.units
	}
	var stock client.Audit
	await(t, "every hold to end", func() bool {
		var err error
		stock, err = api.Audit(t.Context(), sale)
		return err == nil && stock.Held == 0
	})
	require.Equal(t, total, stock.Total, "each restock counts once")

	log, err := api.Events(t.Context(), client.EventQuery{})
	require.NoError(t, err)
	h, err := newHistory(s.crowd.attempts, s.crowd.restocks, log)
	require.NoError(t, err)
	require.NoError(t, h.check())

	answers := map[string]int{}
	for _, a := range h.attempts {
		answers[a.code]++
	}
	t.Logf("%d faults, %d requests, %d events, %d reservations; answers by code: %v", struck, len(h.attempts), len(log), len(h.stored), answers)
	require.Greater(t, len(h.stored), 50*struck, "too little traffic")
	for _, code := range []string{"sold_out", "limit_reached", noAnswer} {
		require.Positive(t, answers[code], "nobody met %s", code)
	}
	require.True(t, slices.ContainsFunc(h.attempts, func(a attempt) bool {
		r := h.stored[a.id()]
		return a.action == "" && a.inDoubt() && r != nil && r.decided.After(a.sent) && r.decided.Before(a.answered)
	}), "no buyer was left in doubt about a purchase that was stored")

	s.sellTheRest(stock.Remaining)
	s.checkViews(total, h)
	if s.kafka != nil {
		s.checkTopic(log)
	}
}

// sellTheRest shows that no unit is stranded.
func (s *site) sellTheRest(remaining int64) {
	for number := 0; remaining >= 0; number++ {
		purchase := client.Purchase{UserID: fmt.Sprint("last-", number), Quantity: max(1, min(remaining, buyerLimit)), Confirm: true, IdempotencyKey: "k"}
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

func (s *site) checkViews(total int64, h *history) {
	t := s.t
	for _, n := range s.nodes {
		await(t, "the stock view to show the end", func() bool {
			stock, err := n.api.Stock(t.Context(), sale)
			return err == nil && stock.Sold == total && stock.Remaining == 0
		})
		report, err := n.api.Audit(t.Context(), sale)
		require.NoError(t, err)
		require.True(t, report.OK, report.Findings)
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
		for place, record := range s.kafka.Records(s.t, "flashsale.events") {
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
