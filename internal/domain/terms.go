package domain

import (
	"cmp"
	"time"

	pb "flashsale/proto/flashsale/v1"
)

// MaxStock bounds a sale's total, when it opens and after any restock.
const MaxStock = 1_000_000_000

// StateAt is the state that the terms alone give a sale: ended, paused, scheduled or open, the first that applies.
func StateAt(t *pb.Terms, now time.Time) pb.Stock_State {
	switch {
	case t.GetEnded() || t.GetEndsAt() != nil && !now.Before(t.GetEndsAt().AsTime()):
		return pb.Stock_ended
	case t.GetPaused():
		return pb.Stock_paused
	case t.GetStartsAt() != nil && now.Before(t.GetStartsAt().AsTime()):
		return pb.Stock_scheduled
	default:
		return pb.Stock_open
	}
}

// StateForEarlyBuyers is StateAt for a purchase that is marked early.
func StateForEarlyBuyers(t *pb.Terms, now time.Time) pb.Stock_State {
	state := StateAt(t, now)
	if state == pb.Stock_scheduled && t.GetEarlyStartsAt() != nil && !now.Before(t.GetEarlyStartsAt().AsTime()) {
		return pb.Stock_open
	}
	return state
}

// AwaitsDraw reports whether the sale has a draw that has not been drawn.
func AwaitsDraw(t *pb.Terms) bool {
	return t.GetHasDraw() && len(t.GetSeed()) == 0
}

// DrawOpenAt reports whether the draw takes entries.
func DrawOpenAt(t *pb.Terms, now time.Time) bool {
	return t.GetDrawOpensAt() != nil && AwaitsDraw(t) && t.GetWaitingList() &&
		StateAt(t, now) == pb.Stock_scheduled && !now.Before(t.GetDrawOpensAt().AsTime())
}

// ServesWaitingListAt reports whether entries that fit are given stock.
func ServesWaitingListAt(t *pb.Terms, now time.Time) bool {
	return t.GetHasLine() && !AwaitsDraw(t) && StateForEarlyBuyers(t, now) == pb.Stock_open
}

// ServedHoldSeconds is the hold that a served entry gets.
func ServedHoldSeconds(t *pb.Terms) int64 {
	return cmp.Or(t.GetLineHoldSeconds(), t.GetHoldSeconds())
}

// LongestHoldSeconds is how long extensions can make a hold in all.
func LongestHoldSeconds(t *pb.Terms) int64 {
	return cmp.Or(t.GetMaxHoldSeconds(), 3*t.GetHoldSeconds())
}

// OpeningShare is the stock that a segment starts with, of all items together. The split is part of the stored format.
func OpeningShare(t *pb.Terms, segment int) (share int64) {
	for item := range max(1, len(t.GetItems())) {
		share += OpeningShareOf(t, item, segment)
	}
	return share
}

// OpeningShareOf is OpeningShare for the item at one index. In a sale without items, that is 0.
func OpeningShareOf(t *pb.Terms, item, segment int) int64 {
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

// Remaining counts the units that nobody holds or has bought, of a sale or of one item. Those on the move are included.
func Remaining(s interface {
	GetTotal() int64
	GetHeld() int64
	GetSold() int64
}) int64 {
	return s.GetTotal() - s.GetHeld() - s.GetSold()
}

// ShownStateAt is the state that product pages show.
func ShownStateAt(s *pb.Stock, now time.Time) pb.Stock_State {
	state := StateAt(s.GetSale().GetTerms(), now)
	switch {
	case state == pb.Stock_open && Remaining(s) == 0:
		return pb.Stock_sold_out
	case DrawOpenAt(s.GetSale().GetTerms(), now):
		return pb.Stock_draw
	default:
		return state
	}
}

// EndedSale is what retention needs to know of a sale that has ended.
type EndedSale struct {
	ID              string
	ChargesToReturn int64
}
