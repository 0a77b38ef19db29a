package flashsalev1

import "time"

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

// OpeningShare is the stock that a segment starts with. The split is part of the stored format.
func (t *Terms) OpeningShare(segment int) int64 {
	segments := int64(t.GetSegments())
	share := t.GetStock() / segments
	if int64(segment) < t.GetStock()%segments {
		share++
	}
	return share
}

// Remaining counts the units that nobody holds or has bought, those on the move included.
func (s *Stock) Remaining() int64 {
	return s.GetTotal() - s.GetHeld() - s.GetSold()
}

// StateAt is the state that product pages show.
func (s *Stock) StateAt(now time.Time) Stock_State {
	state := s.GetSale().GetTerms().StateAt(now)
	if state == Stock_open && s.Remaining() == 0 {
		return Stock_sold_out
	}
	return state
}
