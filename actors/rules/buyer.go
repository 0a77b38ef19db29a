package rules

import pb "flashsale/proto/flashsale/v1"

var errForeignCursor = pb.Refuse(pb.Refusal_cursor_invalid, "cursor is not from this buyer's reservations in this sale")

// ReservationsOf is a page of one buyer's reservations, newest first. Release the holds that are due beforehand.
func (s *Segment) ReservationsOf(query *pb.BuyerQuery) (*pb.ReservationPage, *pb.Refusal) {
	first, more := s.book.findBuyer(query.GetUserId())
	// The first reservation leads to the latest.
	ordinal := first
	if query.GetCursor() != "" {
		var found bool
		if ordinal, found = s.find(query.GetCursor()); !found || !more || s.book.at(ordinal).first != first {
			return nil, errForeignCursor
		}
		more = ordinal != first
	}
	page := new(pb.ReservationPage)
	for ; more && len(page.GetReservations()) < int(query.GetLimit()); more = ordinal != first {
		ordinal = s.book.at(ordinal).previous
		page.Reservations = append(page.Reservations, s.reservation(ordinal))
	}
	if more {
		page.NextCursor = s.idOf(ordinal).String()
	}
	return page, nil
}
