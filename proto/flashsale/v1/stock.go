package flashsalev1

import (
	"cmp"
	"time"
)

// MaxStock bounds a sale's total, when it opens and after any restock.
const MaxStock = 1_000_000_000

// StateAt is the state that the terms alone give a sale: ended, paused, scheduled or open, the first that applies.
func (t *Terms) StateAt(now time.Time) Stock_State {
	switch {
	case t.GetEndsAt() != nil && !now.Before(t.GetEndsAt().AsTime()):
		return Stock_ended
	case t.GetPaused():
		return Stock_paused
	case t.GetStartsAt() != nil && now.Before(t.GetStartsAt().AsTime()):
		return Stock_scheduled
	default:
		return Stock_open
	}
}

// StateForEarlyBuyers is StateAt for a purchase that is marked early.
func (t *Terms) StateForEarlyBuyers(now time.Time) Stock_State {
	state := t.StateAt(now)
	if state == Stock_scheduled && t.GetEarlyStartsAt() != nil && !now.Before(t.GetEarlyStartsAt().AsTime()) {
		return Stock_open
	}
	return state
}

// AwaitsDraw reports whether the sale has a draw that has not been drawn.
func (t *Terms) AwaitsDraw() bool {
	return t.GetHasDraw() && len(t.GetSeed()) == 0
}

// DrawOpenAt reports whether the draw takes entries.
func (t *Terms) DrawOpenAt(now time.Time) bool {
	return t.GetDrawOpensAt() != nil && t.AwaitsDraw() && t.GetWaitingList() &&
		t.StateAt(now) == Stock_scheduled && !now.Before(t.GetDrawOpensAt().AsTime())
}

// ServesLineAt reports whether entries that fit are given stock.
func (t *Terms) ServesLineAt(now time.Time) bool {
	return t.GetHasLine() && !t.AwaitsDraw() && t.StateForEarlyBuyers(now) == Stock_open
}

// ServedHoldSeconds is the hold that a served entry gets.
func (t *Terms) ServedHoldSeconds() int64 {
	return cmp.Or(t.GetLineHoldSeconds(), t.GetHoldSeconds())
}

// LongestHoldSeconds is how long extensions can make a hold in all.
func (t *Terms) LongestHoldSeconds() int64 {
	return cmp.Or(t.GetMaxHoldSeconds(), 3*t.GetHoldSeconds())
}

// OpeningShare is the stock that a segment starts with, of all items together. The split is part of the stored format.
func (t *Terms) OpeningShare(segment int) (share int64) {
	for item := range max(1, len(t.GetItems())) {
		share += t.OpeningShareOf(item, segment)
	}
	return share
}

// OpeningShareOf is OpeningShare for the item at one place. In a sale without items, that is 0.
func (t *Terms) OpeningShareOf(item, segment int) int64 {
	stock, segments := t.GetStock(), int64(t.GetSegments())
	if len(t.GetItems()) > 0 {
		stock = t.GetItems()[item].GetStock()
	}
	share := stock / segments
	if int64(segment) < stock%segments {
		share++
	}
	return share
}

// Remaining counts the units of the item that nobody holds or has bought.
func (s *ItemStock) Remaining() int64 {
	return s.GetTotal() - s.GetHeld() - s.GetSold()
}

// Remaining counts the units that nobody holds or has bought, those on the move included.
func (s *Stock) Remaining() int64 {
	return s.GetTotal() - s.GetHeld() - s.GetSold()
}

// StateAt is the state that product pages show.
func (s *Stock) StateAt(now time.Time) Stock_State {
	state := s.GetSale().GetTerms().StateAt(now)
	switch {
	case state == Stock_open && s.Remaining() == 0:
		return Stock_sold_out
	case s.GetSale().GetTerms().DrawOpenAt(now):
		return Stock_draw
	default:
		return state
	}
}
