// Package scenario has the draws, catalogues and recoveries that both the chaos run and the power cuts go through, and
// the checks of their logs. The checks share no code with the product's rules.
package scenario

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/ledger"
)

// ErrUnfinished means that a log has no fault so far, but the draw or some of its winners are still to come.
var ErrUnfinished = errors.New("the draw is unfinished")

// Draw is a sale of two items with a weighted draw. Each entry wants one unit, and no hold ends.
type Draw struct {
	ID      string
	Terms   client.Terms
	Entries []client.Purchase
	// Commitment is what the node published when the sale was created.
	Commitment string
}

// NewDraw has stock for a third of its entries. It starts a day from now, unless it is sent StartAt.
func NewDraw(id string, entriesPerItem int, random *rand.Rand) *Draw {
	now := time.Now()
	d := &Draw{ID: id, Terms: client.Terms{Segments: 4, HoldSeconds: 86_400, DrawOpensAt: now.Add(-time.Hour), StartsAt: now.Add(24 * time.Hour)}}
	for _, item := range []string{"left", "right"} {
		d.Terms.Items = append(d.Terms.Items, client.Item{ID: item, Stock: int64(entriesPerItem / 3)})
		for n := range entriesPerItem {
			d.Entries = append(d.Entries, client.Purchase{
				UserID: fmt.Sprint(item, "-", n), Item: item, Wait: true, Weight: 1 << random.IntN(5), IdempotencyKey: "entry",
			})
		}
	}
	return d
}

// StartAt moves a draw's start.
func StartAt(at time.Time) client.Patch { return client.Patch{StartsAt: &client.Moment{At: at}} }

// Check requires of the sale's events that there is one draw, from the committed seed and not before the start, and
// that an entry is served only once the item has had enough units for every entry that ranks ahead of it.
func (d *Draw) Check(log []events.Recorded) error {
	var ranks map[string]int64
	var entered int
	folded := ledger.New()
	for _, e := range log {
		if _, err := folded.Apply(e); err != nil {
			return err
		}
		switch p := e.Payload.(type) {
		case *pb.LineJoined:
			entered++
		case *pb.SaleDrawn:
			switch hash := sha256.Sum256(p.GetSeed()); {
			case ranks != nil:
				return fmt.Errorf("drawn twice: %s", d.ID)
			case hex.EncodeToString(hash[:]) != d.Commitment:
				return fmt.Errorf("another seed: %s is drawn with %x, and committed to %s", d.ID, p.GetSeed(), d.Commitment)
			case e.Time.Before(p.GetTerms().GetStartsAt().AsTime().Truncate(time.Microsecond)):
				return fmt.Errorf("drawn early: %s at %s", d.ID, e.Time)
			case entered != len(d.Entries):
				return fmt.Errorf("not entered once: %s has %d entries, and %d were made", d.ID, entered, len(d.Entries))
			}
			ranks = d.rank(p.GetSeed())
		case *pb.StockReserved:
			stock := folded.Items[p.GetLines()[0].GetItem()]
			if rank, ranked := ranks[p.GetUserId()]; !ranked || rank >= stock.Remaining+stock.Held+stock.Sold {
				return fmt.Errorf("out of turn: %s serves %s with the stock at %+v, and the ranks are %v", d.ID, p.GetUserId(), stock, ranks)
			}
		}
	}
	if ranks == nil {
		return fmt.Errorf("%w: %s is not drawn", ErrUnfinished, d.ID)
	}
	for item, stock := range folded.Items {
		if stock.Remaining != 0 {
			return fmt.Errorf("%w: %s has %+v of %s", ErrUnfinished, d.ID, stock, item)
		}
	}
	return nil
}

// rank counts, for each buyer, the entries for the same item that are ahead.
func (d *Draw) rank(seed []byte) map[string]int64 {
	lowestHash := func(entry client.Purchase) []byte {
		var hashes [][]byte
		for i := range entry.Weight {
			text := slices.Concat(seed, []byte(entry.UserID))
			if i > 0 {
				text = append(text, 0, byte(i))
			}
			hash := sha256.Sum256(text)
			hashes = append(hashes, hash[:])
		}
		return slices.MinFunc(hashes, bytes.Compare)
	}
	entries := slices.Clone(d.Entries)
	slices.SortFunc(entries, func(a, b client.Purchase) int { return bytes.Compare(lowestHash(a), lowestHash(b)) })
	ranks, ahead := map[string]int64{}, map[string]int64{}
	for _, entry := range entries {
		ranks[entry.UserID] = ahead[entry.Item]
		ahead[entry.Item]++
	}
	return ranks
}
