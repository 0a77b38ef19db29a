package e2e

// Each case here is a kind of fault that some real shop has had.

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
)

func oversell(s *sale) {
	s.open(client.Terms{Stock: 1})
	outcomes := atOnce(50, func(i int) error { return s.tryOne(buyer(i)) })
	require.Equal(s, map[string]int{"": 1, "sold_out": 49}, tally(outcomes))
	s.awaitStock(units{held: 1})
}

func strandedStockForBuyersOfOneSegment(s *sale) {
	s.open(client.Terms{Stock: 10, Segments: 10})
	buyers := buyersAt(3, 10)
	require.Equal(s, map[string]int{"": 10}, tally(atOnce(10, func(i int) error { return s.tryOne(buyers[i]) })))
	for _, event := range s.events() {
		if event.Type() == "StockReserved" {
			require.Equal(s, events.SegmentStream(s.id, 3), event.Stream)
		}
	}
	s.awaitStock(units{held: 10})
}

func strandedStockForOneLargePurchase(s *sale) {
	s.open(client.Terms{Stock: 10, Segments: 10, PerUserLimit: noLimit})
	_, err := s.try(client.Purchase{UserID: "a", Quantity: 11})
	require.EqualValues(s, 10, s.requireRefusal(err, 409, "sold_out").Remaining)
	require.EqualValues(s, 10, s.buy(client.Purchase{UserID: "a", Quantity: 10}).Quantity)
	s.awaitStock(units{held: 10})
}

func holdsReturnAfterARestart(t *testing.T, shop *shop) {
	s := shop.sale(t, "drop")
	s.open(client.Terms{Stock: 1, HoldSeconds: 1})
	held := s.hold("a")
	shop.Restart(t)

	// The feed and the stock view never reach a segment, so only the node's own timer can release the hold.
	rig.Await(t, "the release", func() error { return want(1, len(logged[*pb.ReservationReleased](s))) })
	s.awaitStock(units{remaining: 1})
	s.requireSound()
	releases := logged[*pb.ReservationReleased](s)
	require.Len(t, releases, 1)
	require.Equal(t, held.ID, releases[0].GetReservationId())
	require.Equal(t, pb.ReservationReleased_expired, releases[0].GetReason())
	require.Equal(t, pb.Source_timer, releases[0].GetSource())
}

func paymentAfterExpiry(s *sale) {
	s.open(client.Terms{Stock: 1, HoldSeconds: 1})
	late := s.hold("a")
	time.Sleep(time.Until(late.ExpiresAt))
	// Outright, since a hold of b's would itself run out within the test.
	next := s.buy(client.Purchase{UserID: "b", Confirm: true})

	_, err := s.confirm(late.ID, "payment-1")
	require.Equal(s, "expired", s.requireRefusal(err, 409, "hold_expired").Reservation.Status)
	require.Equal(s, "confirmed", s.read(next.ID).Status)
	late.Status = "expired"
	require.Equal(s, late, s.read(late.ID))
	s.awaitStock(units{sold: 1})
}

func doubleRelease(s *sale) {
	const holds = 20
	s.open(client.Terms{Stock: holds, HoldSeconds: 1})
	var held []client.Reservation
	for i := range holds {
		held = append(held, s.hold(buyer(i)))
	}
	// Pairs of cancellations fall from just before their hold's end to just after it.
	outcomes := atOnce(2*holds, func(i int) error {
		r := held[i/2]
		time.Sleep(time.Until(r.ExpiresAt.Add(time.Duration(i/2-holds/2) * time.Millisecond)))
		_, err := s.cancel(r.ID)
		return err
	})
	require.Equal(s, map[string]int{"": 2 * holds}, tally(outcomes))
	s.awaitStock(units{remaining: holds})
	releases := map[string]int{}
	for _, release := range logged[*pb.ReservationReleased](s) {
		releases[release.GetReservationId()]++
	}
	for _, r := range held {
		require.Equal(s, 1, releases[r.ID])
	}
}

func repeatedCallback(t *testing.T, shop *shop) {
	s := shop.sale(t, "drop")
	s.open(client.Terms{Stock: 10, PerUserLimit: noLimit})
	purchase := client.Purchase{UserID: "a", IdempotencyKey: "cart-1"}
	var twins [2]reserved
	require.Equal(t, map[string]int{"": 2}, tally(atOnce(2, func(i int) (err error) {
		twins[i], err = s.try(purchase)
		return err
	})))
	first := twins[0].Reservation
	require.Equal(t, first, twins[1].Reservation)
	require.True(t, twins[0].replayed || twins[1].replayed)

	shop.Restart(t)
	s.api.Close()
	require.Equal(t, reserved{first, true}, s.buy(purchase))
	require.Equal(t, s.done(s.confirm(first.ID, "payment-1")), s.done(s.confirm(first.ID, "payment-1")))

	s.requireSound()
	require.Len(t, logged[*pb.StockReserved](s), 1)
	require.Len(t, logged[*pb.ReservationConfirmed](s), 1)
	require.Len(t, s.orders(client.OrderQuery{}), 1)
}

func refusalBurnsNoStock(s *sale) {
	s.open(client.Terms{Stock: 2})
	s.hold("a")
	for range 4 {
		s.requireRefusal(s.tryOne("a"), 409, "limit_reached")
	}
	s.hold("b")
	s.awaitStock(units{held: 2})
}

func limitWithViewsStopped(t *testing.T, shop *shop) {
	s := shop.sale(t, "drop")
	s.open(client.Terms{Stock: 9, Segments: 10}) // The even split leaves the last segment empty.
	a := buyersAt(9, 1)[0]
	s.requireSound()

	resume := shop.stores.stopViews(t)
	outcomes := atOnce(20, func(int) error { return s.tryOne(a) })
	require.Empty(t, s.orders(client.OrderQuery{}), "the order table was meant to be stale")
	resume()

	require.Equal(t, map[string]int{"": 1, "limit_reached": 19}, tally(outcomes))
	s.awaitStock(units{remaining: 8, held: 1})
	s.requireSound()
}

func negativeQuantity(s *sale) {
	s.open(client.Terms{Stock: 5, PerUserLimit: noLimit})
	before := s.events()
	for _, quantity := range []string{"-5", "0", "1.5", "9223372036854775807"} {
		_, err := s.send(http.MethodPost, "/reservations", "", `{"user_id": "a", "quantity": `+quantity+`}`)
		require.Contains(s, s.requireRefusal(err, 422, "invalid_request").Detail, "quantity")
	}
	require.Len(s, s.events(), len(before))
	s.awaitStock(units{remaining: 5})
}

func earlyRequest(s *sale) {
	s.open(client.Terms{Stock: 5, StartsAt: time.Now().Add(time.Hour)})
	s.requireRefusal(s.tryOne("a"), 409, "not_started")
	require.Empty(s, logged[*pb.StockReserved](s))
	require.Equal(s, "scheduled", s.stock().State)
	s.awaitStock(units{remaining: 5})
}

func localTime(s *sale) {
	_, err := s.send(http.MethodPut, "", "", `{"stock": 1, "starts_at": "2100-11-11T10:00:00"}`)
	require.Contains(s, s.requireRefusal(err, 422, "invalid_request").Detail, "starts_at")
	created := must(s, func() (string, error) {
		return s.send(http.MethodPut, "", "", `{"stock": 1, "starts_at": "2100-11-11T10:00:00+08:00"}`)
	})
	require.Contains(s, created, `"2100-11-11T02:00:00.000000Z"`)

	// Read as UTC, the first of these would have begun and the second would not.
	s.change(client.Patch{StartsAt: &client.Moment{At: time.Now().Add(time.Hour).In(time.FixedZone("", -8*3600))}})
	s.requireRefusal(s.tryOne("a"), 409, "not_started")
	s.change(client.Patch{StartsAt: &client.Moment{At: time.Now().Add(-time.Hour).In(time.FixedZone("", 8*3600))}})
	s.hold("a")
}

func restockAfterSellingOut(s *sale) {
	s.open(client.Terms{Stock: 1})
	a, b, c := buyersAt(1, 1)[0], buyersAt(2, 1)[0], buyersAt(3, 1)[0]
	first := s.hold(a)
	s.requireRefusal(s.tryOne(b), 409, "sold_out")
	s.awaitState("sold_out")
	_, err := s.adjust(1, "restock")
	require.NoError(s, err)
	s.hold(b)

	s.requireRefusal(s.tryOne(c), 409, "sold_out")
	s.done(s.cancel(first.ID))
	s.hold(c)
	s.awaitStock(units{held: 2})
}

func hashWithItsTopBitSet(s *sale) {
	const buyers = 20
	s.open(client.Terms{Stock: buyers, Segments: 7})
	for i, bought := 0, 0; bought < buyers; i++ {
		if domain.BuyerHash(buyer(i))>>63 == 1 {
			require.Equal(s, buyer(i), s.read(s.hold(buyer(i)).ID).UserID)
			bought++
		}
	}
	for _, event := range s.events() {
		require.Less(s, event.Stream.Segment, 7)
	}
	s.awaitStock(units{held: buyers})
}
