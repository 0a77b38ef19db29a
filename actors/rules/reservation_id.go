package rules

import "flashsale/internal/domain"

// ReservationID says where a reservation lives, so that finding it needs no index. Its text is the sale's id,
// a dot and 26 hexadecimal digits, and is part of the stored format.
type ReservationID domain.ReservationID

func (id ReservationID) String() string {
	return domain.ReservationID(id).String()
}

// ParseReservationID is the inverse of ReservationID.String.
func ParseReservationID(text string) (ReservationID, bool) {
	id, ok := domain.ParseReservationID(text)
	return ReservationID(id), ok
}
