package bench

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/internal/domain"
	"flashsale/test/rig"
)

const dropItems, dropUnits = 12, 10_000

// drop is the sale s0 with a draw, in which entrant n wants item n modulo dropItems.
type drop struct {
	*stack
	entries int64
	// line has the entrants for item 0 who hold or wait, in order. The first of them hold.
	line    []int64
	holders int
}

func dropStock(units int64) (items []client.Item) {
	for n := range dropItems {
		items = append(items, client.Item{ID: itemID(n), Stock: units / int64(dropItems-n)})
		units -= items[n].Stock
	}
	return items
}

func dropTerms() client.Terms {
	return client.Terms{Items: dropStock(dropUnits), DrawOpensAt: time.Now().Add(-time.Hour), StartsAt: time.Now().AddDate(0, 0, 1)}
}

// scattered keeps ids from arriving in order, which would flatter the indexes.
func scattered(n int64) uint64 {
	return uint64(n) * 0x9e3779b97f4a7c15
}

func entrantID(n int64) string {
	return fmt.Sprintf("%016x", scattered(n))
}

// entrantWeight has all weights equally often among the entrants for each item.
func entrantWeight(n int64) int32 {
	return int32(1 + n/dropItems%domain.MaxWeight)
}

func entrantMembers(wait bool) func([]byte, int64) []byte {
	return func(body []byte, n int64) []byte {
		body = fmt.Appendf(body, `"user_id":"%016x","idempotency_key":"%036[1]x","item":%q`, scattered(n), itemID(int(n%dropItems)))
		if wait {
			body = fmt.Appendf(body, `,"wait":true,"weight":%d`, entrantWeight(n))
		}
		return body
	}
}

func fillDrop(b *testing.B, s *stack, entries int64) *drop {
	s.create(b, "s0", dropTerms())
	s.inBatches(b, "s0", entries, "waiting", entrantMembers(true))
	s.awaitOrders(b)
	return &drop{stack: s, entries: entries, holders: int(dropStock(dropUnits)[0].Stock)}
}

func (d *drop) schedule(b *testing.B, in time.Duration) (startsAt time.Time) {
	startsAt = time.Now().Add(in)
	_, err := d.api.ChangeTerms(b.Context(), "s0", client.Patch{StartsAt: &client.Moment{At: startsAt}})
	require.NoError(b, err)
	return startsAt
}

func (d *drop) awaitStock(b *testing.B, done func(client.Stock) bool) {
	for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		stock, err := d.api.Stock(b.Context(), "s0")
		require.NoError(b, err)
		if done(stock) {
			return
		}
		require.True(b, time.Now().Before(deadline), "the stock stays at %+v", stock)
	}
}

func (d *drop) awaitWinners(b *testing.B) {
	d.awaitStock(b, func(stock client.Stock) bool { return stock.Held == dropUnits })
}

// rank computes the line from the seed, and waits until the views have caught up with the draw.
func (d *drop) rank(b *testing.B) {
	draw, err := d.api.Draw(b.Context(), "s0")
	require.NoError(b, err)
	seed, err := hex.DecodeString(draw.Seed)
	require.NoError(b, err)
	hashes := make([][sha256.Size]byte, d.entries/dropItems+1)
	for n := int64(0); n < d.entries; n += dropItems {
		d.line, hashes[n/dropItems] = append(d.line, n), domain.DrawHash(seed, entrantID(n), entrantWeight(n))
	}
	slices.SortFunc(d.line, func(m, n int64) int { return bytes.Compare(hashes[m/dropItems][:], hashes[n/dropItems][:]) })
	d.awaitOrders(b)
	d.awaitAhead(b, len(d.line)-1)
}

// awaitRanks returns once the views have sorted the draw, which the first entrant who has not won shows.
func (d *drop) awaitRanks(b *testing.B) {
	n := int64(0)
	for d.entryOf(b, n).Status != "waiting" {
		n += dropItems
	}
	rig.Await(b, "the views' ranks", func() error {
		if d.entryOf(b, n).Ahead == nil {
			return errors.New("ahead is not known")
		}
		return nil
	})
}

// at finds the reservation at a place of the line.
func (d *drop) at(b *testing.B, place int) client.Reservation { return d.entryOf(b, d.line[place]) }

// entryOf repeats the purchase of an entrant for item 0.
func (d *drop) entryOf(b *testing.B, n int64) (r client.Reservation) {
	purchase := client.Purchase{
		UserID: entrantID(n), IdempotencyKey: fmt.Sprintf("%036x", scattered(n)), Item: itemID(0), Wait: true, Weight: entrantWeight(n),
	}
	rig.Await(b, "the sale to answer", func() (err error) {
		r, _, err = d.api.Reserve(b.Context(), "s0", purchase)
		return err
	})
	return r
}

// serveNext cancels a hold, and times that until the first entry has the unit.
func (d *drop) serveNext(b *testing.B) time.Duration {
	holder, next := d.at(b, 0), d.at(b, d.holders)
	require.Equal(b, []string{"held", "waiting"}, []string{holder.Status, next.Status})
	d.line = d.line[1:]
	began := time.Now()
	_, err := d.api.Cancel(b.Context(), holder.ID)
	for err == nil && next.Status != "held" {
		require.Less(b, time.Since(began), time.Minute, "the next entry is not served")
		next, err = d.api.Reservation(b.Context(), next.ID)
	}
	require.NoError(b, err)
	return time.Since(began)
}

func (d *drop) readAhead(b *testing.B) time.Duration {
	return d.awaitAhead(b, d.holders+rand.IntN(len(d.line)-d.holders))
}

// awaitAhead times the first read that gives an entry its right place.
func (d *drop) awaitAhead(b *testing.B, place int) (took time.Duration) {
	id, ahead := d.at(b, place).ID, int64(place-d.holders)
	rig.Await(b, "a place in line", func() error {
		began := time.Now()
		entry, err := d.api.Reservation(b.Context(), id)
		if took = time.Since(began); err == nil && (entry.Ahead == nil || *entry.Ahead != ahead) {
			return fmt.Errorf("it is not %d", ahead)
		}
		return err
	})
	return took
}
