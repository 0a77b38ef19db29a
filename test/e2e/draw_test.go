package e2e

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
)

// A kill can come too late, so it is tried again, and earlier, until one falls inside a draw.
func killInMidDraw(t *testing.T, shop *shop) {
	for attempt, trigger := range []string{"LineStockGranted", "SaleDrawn", "SaleDrawn", "SaleDrawn", "SaleDrawn", "SaleDrawn"} {
		if shop.sale(t, fmt.Sprint("draw-", attempt)).drawThroughAKill(shop, trigger) {
			return
		}
	}
	t.Fatal("every draw was over before the kill")
}

func (s *sale) drawThroughAKill(shop *shop, trigger string) (interrupted bool) {
	const entries, each = 1000, 300
	sizes := []string{"9", "10"}
	s.open(client.Terms{Items: stocked(each, sizes...), DrawOpensAt: time.Now().Add(-time.Hour), StartsAt: time.Now().Add(time.Hour)})
	entrants := map[string][]string{}
	var purchases []client.Purchase
	for i := range entries {
		user, size := "Zoë "+buyer(i), sizes[i%len(sizes)]
		entrants[size] = append(entrants[size], user)
		purchases = append(purchases, client.Purchase{UserID: user, Item: size, Wait: true, IdempotencyKey: "k"})
	}
	rig.Await(s, "everyone to enter", func() error {
		results, err := s.batch(purchases)
		require.NoError(s, err)
		return want(-1, slices.IndexFunc(results, func(r client.Result) bool { return r.Reservation.Status != "waiting" }))
	})
	require.Empty(s, s.awaitDraw(func(d client.Draw) bool { return d.Entries == entries }).Seed)

	killedAt := s.startAndKill(shop, trigger)
	shop.Restart(s.T)
	s.awaitItems(byItem{"9": {held: each}, "10": {held: each}})
	seed, err := hex.DecodeString(s.awaitDraw(func(d client.Draw) bool { return d.Seed != "" }).Seed)
	require.NoError(s, err)
	require.Len(s, logged[*pb.SaleDrawn](s), 1)

	due, won := map[string]bool{}, map[string]bool{}
	for _, users := range entrants {
		slices.SortFunc(users, func(a, b string) int {
			first, second := sha256.Sum256(slices.Concat(seed, []byte(a))), sha256.Sum256(slices.Concat(seed, []byte(b)))
			return bytes.Compare(first[:], second[:])
		})
		for _, user := range users[:each] {
			due[user] = true
		}
	}
	for _, event := range s.events() {
		if e, ok := event.Payload.(*pb.StockReserved); ok {
			won[e.GetUserId()], interrupted = true, interrupted || event.Time.After(killedAt)
		}
	}
	require.Equal(s, slices.Sorted(maps.Keys(due)), slices.Sorted(maps.Keys(won)))
	s.requireSound()
	return interrupted
}

func (s *sale) awaitDraw(done func(client.Draw) bool) (draw client.Draw) {
	s.Helper()
	rig.Await(s, "the draw route", func() error {
		draw = must(s, func() (client.Draw, error) { return s.api.Draw(s.Context(), s.id) })
		return want(true, done(draw))
	})
	return draw
}

// startAndKill opens the sale, and kills the node as soon as its feed has an event of some type.
func (s *sale) startAndKill(shop *shop, trigger string) (killedAt time.Time) {
	log := s.events()
	s.change(client.Patch{StartsAt: &client.Moment{At: time.Now().Add(300 * time.Millisecond)}})
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	killed := errors.New("killed")
	watch := func(line []byte) error {
		if !bytes.Contains(line, []byte(`"`+trigger+`"`)) {
			return nil
		}
		shop.Kill()
		killedAt = time.Now()
		return killed
	}
	follower := client.Follower{Line: watch, Idle: func() error { return nil }, Dropped: func(error) {}}
	require.ErrorIs(s, s.api.Follow(ctx, client.EventQuery{SaleID: s.id, After: log[len(log)-1].Position.String()}, follower), killed)
	return killedAt
}
