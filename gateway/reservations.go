package gateway

import (
	"cmp"
	"net/http"
	"time"

	"google.golang.org/protobuf/proto"

	"flashsale/gateway/api"
	"flashsale/gateway/auth"
	"flashsale/gateway/input"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func (s *Server) reserve(x *exchange) error {
	purchase, refusal := x.readPurchase()
	if refusal != nil {
		return refusal
	}
	outcomes, err := s.purchase(x.parameter, []*pb.Purchase{purchase})
	if err != nil {
		return err
	}
	return x.answerPurchase(outcomes[0])
}

func (x *exchange) readPurchase() (*pb.Purchase, *pb.Refusal) {
	purchase, refusal := input.Purchase(x.body, x.caller.UserID)
	if refusal != nil {
		return nil, refusal
	}
	if purchase.IdempotencyKey, refusal = x.idempotencyKey(); refusal != nil {
		return nil, refusal
	}
	if refusal = x.checkRecovery(purchase); refusal == nil && x.caller.Roles == auth.Buyer {
		refusal = checkBuyerPurchase(x.caller, x.parameter, purchase)
		purchase.Early, purchase.ByBuyer = x.caller.Early, true
		purchase.Weight = max(0, x.caller.Weight)
	}
	return purchase, refusal
}

func (x *exchange) answerPurchase(outcome *pb.Outcome) error {
	if refusal := outcome.GetRefusal(); refusal != nil {
		return refusal
	}
	x.markReplayed(outcome.GetReplayed())
	api.WriteReservation(x.json(http.StatusCreated), x.visible(outcome.GetReservation()))
	return nil
}

func checkBuyerPurchase(buyer auth.Caller, sale string, purchase *pb.Purchase) *pb.Refusal {
	if refusal := checkBuyerID(buyer, purchase.GetUserId()); refusal != nil {
		return refusal
	}
	switch {
	case purchase.GetConfirm() || purchase.GetReference() != "" || purchase.GetPaymentReference() != "" || len(purchase.GetMetadata()) > 0:
		return pb.Refuse(pb.Refusal_forbidden, "only the shop may set confirm, reference, payment_reference or metadata")
	case purchase.GetEarly():
		return pb.Refuse(pb.Refusal_forbidden, "only the shop may set early: a buyer has it from the token's claim")
	case purchase.GetWeight() != 0:
		return pb.Refuse(pb.Refusal_forbidden, "only the shop may set weight: a buyer has it from the token's claim")
	case purchase.GetWait() && buyer.Weight == auth.BadWeight: // Taking it for 1 would give other odds than the shop meant, unnoticed.
		return pb.Refuse(pb.Refusal_invalid_request, "the token's claim weight must be a whole number from 1 to %d", domain.MaxWeight)
	default:
		return checkBuyerSale(buyer, sale)
	}
}

func checkBuyerID(buyer auth.Caller, userID string) *pb.Refusal {
	if userID == buyer.UserID {
		return nil
	}
	return pb.Refuse(pb.Refusal_forbidden, "user_id must be the token's sub, or be left out")
}

func checkBuyerSale(buyer auth.Caller, sale string) *pb.Refusal {
	if buyer.MayEnter(sale) {
		return nil
	}
	return pb.Refuse(pb.Refusal_forbidden, "the token's sales do not include %q", sale)
}

func (s *Server) reserveBatch(x *exchange) error {
	if len(x.http.Request.Header.PeekAll(headerKey)) > 0 {
		return pb.Refuse(pb.Refusal_invalid_request, "a batch takes no %s header: give each purchase an idempotency_key", headerKey)
	}
	size := int64(input.MostPurchases(x.body))
	if !s.batched.take(size) {
		return errFull
	}
	defer s.batched.give(size)
	batch, refusal := input.Purchases(x.body)
	if refusal == nil {
		refusal = x.checkRecovery(batch.Valid...)
	}
	if refusal != nil {
		return refusal
	}
	var outcomes []*pb.Outcome
	var err error
	if len(batch.Valid) > 0 {
		outcomes, err = s.purchase(x.parameter, batch.Valid)
	} else {
		_, err = s.views.Stock(s.working, x.parameter) // An unknown sale is still not_found.
	}
	if err != nil {
		return err
	}
	x.expectLargeAnswer()
	api.WriteResults(x.json(http.StatusOK), batch.Refusals, outcomes)
	return nil
}

// visible is a reservation as the caller may see it: its metadata is not for buyers.
func (x *exchange) visible(reservation *pb.Reservation) *pb.Reservation {
	if x.caller.Roles == auth.Buyer && len(reservation.GetMetadata()) > 0 {
		reservation = proto.CloneOf(reservation)
		reservation.Metadata = nil
	}
	return reservation
}

func (x *exchange) idempotencyKey() (string, *pb.Refusal) {
	return input.IdempotencyKey(x.http.Request.Header.PeekAll(headerKey))
}

func (x *exchange) markReplayed(replayed bool) {
	if replayed {
		x.header(headerReplayed, "true")
	}
}

// purchase asks the engine, and counts its answers.
func (s *Server) purchase(sale string, purchases []*pb.Purchase) ([]*pb.Outcome, error) {
	outcomes, err := s.engine.Purchase(sale, purchases)
	if err != nil {
		s.count(sale, &pb.Outcome{Refusal: s.refusalOf(err)}, len(purchases))
		return nil, err
	}
	s.countAll(sale, outcomes)
	s.rankReplays(outcomes)
	return outcomes, nil
}

func (s *Server) listReservations(x *exchange) error {
	query, refusal := input.Buyer(x.http.QueryArgs(), x.caller.UserID)
	if refusal == nil && x.caller.Roles == auth.Buyer {
		refusal = cmp.Or(checkBuyerID(x.caller, query.GetUserId()), checkBuyerSale(x.caller, x.parameter))
	}
	if refusal != nil {
		return refusal
	}
	page, err := s.engine.Reservations(x.parameter, query)
	if err != nil {
		return err
	}
	shown := &pb.ReservationPage{NextCursor: page.GetNextCursor()}
	for _, reservation := range page.GetReservations() {
		shown.Reservations = append(shown.Reservations, x.visible(reservation))
	}
	s.rankAll(shown.Reservations)
	api.WriteReservations(x.json(http.StatusOK), shown)
	return nil
}

// rankingTime is how long a batch may go on asking for ranks, since views that are behind wait for each.
const rankingTime = 50 * time.Millisecond

// ranked is a reservation with its rank in the waiting list, if it waits and the views know that rank.
func (s *Server) ranked(reservation *pb.Reservation) *pb.Reservation {
	if reservation.GetStatus() != pb.Reservation_waiting {
		return reservation
	}
	if ahead, known := s.views.Ahead(reservation); known {
		reservation = proto.CloneOf(reservation)
		reservation.Ahead = &ahead
	}
	return reservation
}

// rankAll replaces the reservations of a list with ranked ones, for as long as rankingTime allows.
func (s *Server) rankAll(reservations []*pb.Reservation) {
	for i, began := 0, time.Now(); i < len(reservations) && time.Since(began) < rankingTime; i++ {
		reservations[i] = s.ranked(reservations[i])
	}
}

// rankReplays gives repeated purchases their ranks. A new entry is left alone: the views trail the log, so asking
// them would slow every entry for an answer that they seldom have.
func (s *Server) rankReplays(outcomes []*pb.Outcome) {
	var spent time.Duration
	for i, outcome := range outcomes {
		if needsRank(outcome) && spent < rankingTime {
			began := time.Now()
			outcomes[i] = &pb.Outcome{Reservation: s.ranked(outcome.GetReservation()), Replayed: true}
			spent += time.Since(began)
		}
	}
}

func needsRank(outcome *pb.Outcome) bool {
	return outcome.GetReplayed() && isEntry(outcome)
}

func isEntry(outcome *pb.Outcome) bool {
	return outcome.GetReservation().GetStatus() == pb.Reservation_waiting
}
