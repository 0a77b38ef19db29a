package e2e

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/pgrig"
)

func corruptRowIsFoundAndRebuilt(t *testing.T, shop *shop) {
	s := shop.sale(t, "drop")
	s.open(crowdTerms)
	crowd := s.startCrowd(4)
	crowd.awaitMore(300)
	code, output := run(t, "audit", "--url", shop.URL)
	require.Zero(t, code, "a false alarm during the sale: %s", output)

	// A quiet sale beside the busy one gives readers something whose right answer is known.
	quiet := shop.sale(t, "quiet")
	quiet.open(client.Terms{Stock: 100})
	_, err := quiet.batch(keyed(49))
	require.NoError(t, err)
	victim := quiet.buy(client.Purchase{UserID: "victim", Reference: "order-1"}).Reservation
	quiet.requireSound()
	_, err = shop.stores.openViews(t).ExecContext(t.Context(), "UPDATE "+shop.stores.ordersTable()+" SET quantity = 9 WHERE reference = $1", victim.Reference)
	require.NoError(t, err)
	require.EqualValues(t, 9, quiet.orders(client.OrderQuery{UserID: victim.UserID})[0].Quantity)

	code, output = run(t, "audit", "--url", shop.URL, "--sale", quiet.id)
	require.Equal(t, 1, code, output)
	require.Contains(t, output, victim.ID)

	stopReading := quiet.keepReading(50)
	soldBefore := crowd.winners()
	code, output = run(t, "rebuild", "--url", shop.URL)
	require.Zero(t, code, output)
	require.Greater(t, crowd.winners(), soldBefore, "selling went on")
	require.NoError(t, stopReading())

	require.Equal(t, []client.Reservation{victim}, quiet.orders(client.OrderQuery{UserID: victim.UserID}))
	code, output = run(t, "audit", "--url", shop.URL)
	require.Zero(t, code, output)
	crowd.stop()
	crowd.requireKept(s)
}

// keepReading reads both views, with no retry, until it is stopped. Every read must show the sale's holds.
func (s *sale) keepReading(holds int) (stop func() error) {
	reading, cancel := context.WithCancel(s.Context())
	failure := make(chan error, 1)
	go func() {
		for reads := 1; ; reads++ {
			page, ordersErr := s.api.Orders(s.Context(), client.OrderQuery{SaleID: s.id, Limit: 1000})
			stock, stockErr := s.api.Stock(s.Context(), s.id)
			if err := cmp.Or(ordersErr, stockErr, want(holds, len(page.Orders)), want(int64(holds), stock.Held)); err != nil {
				failure <- fmt.Errorf("read %d: %w", reads, err)
				return
			}
			if reading.Err() != nil {
				failure <- nil
				return
			}
		}
	}()
	return func() error {
		cancel()
		return <-failure
	}
}

func TestSellingGoesOnWhileTheViewsDatabaseIsDown(t *testing.T) {
	t.Parallel()
	server := pgrig.Start(t)
	shop := serve(t, stores{data: t.TempDir(), views: server.Database(t)})
	s := shop.sale(t, "drop")
	s.open(crowdTerms)
	crowd := s.startCrowd(4)
	crowd.awaitMore(100)

	server.Stop()
	crowd.awaitMore(300)
	crowd.stop()
	_, err := s.api.Orders(t.Context(), client.OrderQuery{SaleID: s.id})
	s.requireRefusal(err, 503, "busy")
	require.NoError(t, s.api.Ready(t.Context()), "a node that can sell should get traffic")

	during := shop.sale(t, "during")
	during.open(client.Terms{Stock: 1, HoldSeconds: 1})
	during.hold("a")
	rig.Await(t, "the hold to come back", func() error { return want(units{remaining: 1}, itemsIn(during.ledger())[""]) })
	during.buy(client.Purchase{UserID: "b", Confirm: true})

	server.Restart(t)
	crowd.requireKept(s)
	during.requireSound()
	require.NotContains(t, shop.Output(), pgrig.Password)
}

func TestASaleCopiedToPostgresGoesOnSelling(t *testing.T) {
	t.Parallel()
	old := serve(t, embedded(t))
	s := old.sale(t, "drop")
	s.open(crowdTerms)
	crowd := s.startCrowd(8)
	crowd.awaitMore(300)
	crowd.stop()
	small := old.sale(t, "small")
	small.open(client.Terms{Stock: 2})
	held := small.hold("a")
	_, err := small.adjust(1, "delivery")
	require.NoError(t, err)
	history := small.events()
	old.Kill()

	database := pgrig.Database(t)
	code, output := run(t, "copy", "--move", "--from", old.stores.data, "--to", database)
	require.Zero(t, code, output)
	require.NotContains(t, output, pgrig.Password)

	moved := serve(t, stores{events: database, views: database})
	crowd.requireKept(moved.sale(t, s.id))
	small = moved.sale(t, small.id)
	copied := small.events()
	require.Len(t, copied, len(history))
	for i, event := range history {
		require.Equal(t, event.ID, copied[i].ID)
		require.Equal(t, event.Revision, copied[i].Revision)
	}
	// An old position is foreign, unless its event happens to lie at the same place in the copy.
	for i, event := range history {
		rest, err := small.api.Events(t.Context(), client.EventQuery{SaleID: small.id, After: event.Position.String()})
		if event.Position != copied[i].Position {
			small.requireRefusal(err, 409, "cursor_invalid")
			continue
		}
		require.NoError(t, err)
		require.Len(t, rest, len(history)-i-1)
	}

	again, err := small.adjust(1, "delivery")
	require.NoError(t, err)
	require.Equal(t, adjusted{3, true}, again)
	small.requireRefusal(small.tryOne("a"), 409, "limit_reached")
	small.done(small.confirm(held.ID, "payment-1"))
	require.Equal(t, map[string]int{"": 2, "sold_out": 8}, tally(atOnce(10, func(i int) error { return small.tryOne(buyer(i)) })))
	small.awaitStock(units{held: 2, sold: 1})
	small.requireSound()
}
