package rules

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// An adjustment of a whole catalogue is too large for one append. So its first event commits the sale to all of it, by
// listing the deltas that are still to come, and further events apply those. The sale logs nothing else in between, so
// it can finish the adjustment after any crash.

// adjustments is what a sale remembers of its restocks and withdrawals.
type adjustments struct {
	byKey map[string]adjustment
	// owed is what the latest has yet to apply, and latest its newest event.
	owed   domain.Cart
	latest *pb.StockAdjusted
}

// adjustment is enough to tell a repeat, and to answer it.
type adjustment struct {
	digest [sha256.Size]byte
	// only is the line of an adjustment that had just one.
	only  domain.Cart
	total int64
}

func digestOf(units domain.Cart) [sha256.Size]byte {
	var encoded []byte
	for _, u := range units {
		encoded = binary.AppendVarint(binary.AppendVarint(encoded, int64(u.Item)), u.Count)
	}
	return sha256.Sum256(encoded)
}

// evolve reports whether the event could have been decided. units are the event's own.
func (a *adjustments) evolve(e *pb.StockAdjusted, units domain.Cart, items domain.Items) bool {
	a.latest = e
	if len(a.owed) > 0 {
		applied := a.owed[:min(len(units), len(a.owed))]
		a.owed = a.owed[len(applied):]
		return slices.Equal(applied, units)
	}
	a.owed = nil
	for item, delta := range e.GetPendingDeltas() {
		if delta != 0 {
			a.owed = append(a.owed, domain.Units{Item: item, Count: delta})
		}
	}
	if key := e.GetIdempotencyKey(); key != "" {
		whole := slices.Concat(units, a.owed)
		done := adjustment{digest: digestOf(whole), total: e.GetTotal() + a.owed.Sum()}
		if len(whole) == 1 {
			done.only = whole
		}
		if a.byKey == nil {
			a.byKey = map[string]adjustment{}
		}
		a.byKey[key] = done
	}
	return len(e.GetPendingDeltas()) <= items.Len()
}

// DecideAdjustment restocks or withdraws. If the pool alone cannot cover its withdrawals, it gets no reply yet.
// The event must be followed by those of ContinueAdjustment.
func (s *Sale) DecideAdjustment(a *pb.Adjustment) (*pb.StockAdjusted, *pb.Reply) {
	units, refusal := s.adjusted(a)
	if earlier, repeated := s.adjustments.byKey[a.GetIdempotencyKey()]; repeated {
		if len(a.GetLines()) == 0 && a.GetItem() == "" {
			units = domain.Single(0, a.GetDelta()) // The sale may have had no other item then.
		}
		return nil, earlier.repeat(units)
	}
	if refusal != nil {
		return nil, &pb.Reply{Refusal: refusal}
	}
	total := s.total + units.Sum()
	if total > domain.MaxStock {
		return nil, &pb.Reply{Refusal: invalid("delta would make the total %d, and the most is %d", total, domain.MaxStock)}
	}
	if _, short := s.pool.Short(withdrawals(units)); short {
		return nil, nil
	}
	first := &pb.StockAdjusted{IdempotencyKey: a.GetIdempotencyKey()}
	if rest := s.fillAdjusted(first, units); len(rest) > 0 {
		var pending domain.Tally
		pending.Add(rest, +1)
		first.PendingDeltas = pending
	}
	return first, &pb.Reply{Total: total}
}

func (a adjustment) repeat(units domain.Cart) *pb.Reply {
	reused := func(with string) *pb.Reply {
		return &pb.Reply{Refusal: pb.Refuse(pb.Refusal_idempotency_key_reused, "the idempotency key has been used with %s", with)}
	}
	switch {
	case digestOf(units) == a.digest:
		return &pb.Reply{Total: a.total, Replayed: true}
	case a.only == nil || len(units) > 1:
		return reused("other lines")
	case len(units) == 0 || units[0].Item != a.only[0].Item:
		return reused("another item")
	default:
		return reused(fmt.Sprintf("a delta of %d", a.only[0].Count))
	}
}

// ContinueAdjustment is the next event of an unfinished adjustment, or nil.
func (s *Sale) ContinueAdjustment() *pb.StockAdjusted {
	if len(s.adjustments.owed) == 0 {
		return nil
	}
	next := proto.CloneOf(s.adjustments.latest)
	next.IdempotencyKey, next.Item, next.Lines, next.LinesLeft, next.PendingDeltas = "", "", nil, nil, nil
	s.fillAdjusted(next, s.adjustments.owed)
	return next
}

// fillAdjusted gives an event as many of the units as it takes, and returns the rest.
func (s *Sale) fillAdjusted(e *pb.StockAdjusted, units domain.Cart) (rest domain.Cart) {
	count := min(len(units), maxAdjustedLines)
	units, rest = units[:count], units[count:]
	e.Delta, e.Total = units.Sum(), s.total+units.Sum()
	if count == 1 {
		e.Item = s.items.ID(units[0].Item)
	} else {
		e.Lines = s.items.Lines(units)
	}
	if len(rest) > 0 {
		e.LinesLeft = new(int64(len(rest)))
	}
	return rest
}

// adjusted is what an adjustment adds to each item.
func (s *Sale) adjusted(a *pb.Adjustment) (domain.Cart, *pb.Refusal) {
	if len(a.GetLines()) == 0 {
		index, known := indexOf(s.items, a.GetItem())
		if !known {
			return nil, noSuchItem(s.items, "item", a.GetItem())
		}
		return domain.Single(index, a.GetDelta()), nil
	}
	units := make([]domain.Units, len(a.GetLines()))
	for i, line := range a.GetLines() {
		index, known := indexOf(s.items, line.GetItem())
		if !known {
			return nil, noSuchItem(s.items, fmt.Sprintf("lines[%d].item", i), line.GetItem())
		}
		units[i] = domain.Units{Item: index, Count: line.GetQuantity()}
	}
	if cart := domain.Cart(units).Plus(nil, 0); len(cart) > 0 {
		return cart, nil
	}
	return nil, invalid("the lines cancel each other out, and would change nothing")
}

func withdrawals(units domain.Cart) domain.Cart {
	return domain.Cart{}.Plus(units, -1).Positive()
}

// Withdrawn is what an adjustment that got no reply needs of the pool.
func (s *Sale) Withdrawn(a *pb.Adjustment) domain.Cart {
	units, _ := s.adjusted(a)
	return withdrawals(units)
}

// TooFewToWithdraw refuses an adjustment, given what a complete recall found of one of its items.
func (s *Sale) TooFewToWithdraw(a *pb.Adjustment, found domain.Units) *pb.Refusal {
	wanted, _ := s.Withdrawn(a).Find(found.Item)
	if len(a.GetLines()) == 0 {
		return pb.Refuse(pb.Refusal_insufficient_stock, "delta withdraws %d units, and only %d are free", wanted, found.Count)
	}
	return pb.Refuse(pb.Refusal_insufficient_stock,
		"the lines withdraw %d units of item %q, and only %d are free; nothing was adjusted", wanted, s.items.ID(found.Item), found.Count)
}
