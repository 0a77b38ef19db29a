package actors

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"flashsale/actors/resend"
	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

var errUnread = pb.Refuse(pb.Refusal_busy, "the event log or the node that has this sale is not answering")

// As sends commands in a caller's name, which their events then carry.
func (e *Engine) As(by string) domain.SaleCommands {
	return &Engine{parts: e.parts, by: by}
}

// CreateSale opens a sale. For the terms that it was opened with before, created is false.
func (e *Engine) CreateSale(id string, terms *pb.Terms) (sale *pb.Sale, created bool, err error) {
	reply := e.ask(events.SaleStream(id), &pb.Request{Kind: &pb.Request_Create{Create: terms}})
	if reply.GetRefusal().GetCode() == pb.Refusal_log_damaged {
		return nil, false, pb.Refuse(pb.Refusal_sale_exists, "the id %q has been used: %s", id, reply.GetRefusal().GetDetail())
	}
	if reply.GetRefusal() != nil {
		return nil, false, reply.GetRefusal()
	}
	return reply.GetSale(), !reply.GetReplayed(), nil
}

// Sale is a sale as it now stands.
func (e *Engine) Sale(id string) (*pb.Sale, error) {
	reply := e.askSale(id, &pb.Request{Kind: &pb.Request_Describe{Describe: new(pb.Signal)}})
	if reply.GetRefusal() != nil {
		return nil, afterRead(reply.GetRefusal())
	}
	return reply.GetSale(), nil
}

// ChangeTerms succeeds once every segment obeys the change.
func (e *Engine) ChangeTerms(id string, patch *pb.TermsPatch) (*pb.Sale, error) {
	if e.peers != nil {
		patch = proto.CloneOf(patch)
		patch.CommandId = new(mintKey())
	}
	reply := e.askSale(id, &pb.Request{Kind: &pb.Request_Patch{Patch: patch}})
	if reply.GetRefusal() != nil {
		return nil, reply.GetRefusal()
	}
	return reply.GetSale(), nil
}

// Adjust restocks or withdraws, and returns the new total.
func (e *Engine) Adjust(id string, adjustment *pb.Adjustment) (total int64, replayed bool, err error) {
	minted := e.peers != nil && adjustment.GetIdempotencyKey() == ""
	if minted {
		adjustment = proto.CloneOf(adjustment)
		adjustment.IdempotencyKey = mintKey()
	}
	reply := e.askSale(id, &pb.Request{Kind: &pb.Request_Adjustment{Adjustment: adjustment}})
	if reply.GetRefusal() != nil {
		return 0, false, reply.GetRefusal()
	}
	return reply.GetTotal(), reply.GetReplayed() && !minted, nil
}

func (e *Engine) askSale(id string, request *pb.Request) *pb.Reply {
	if _, refusal := e.catalog.segmentsOf(id); refusal != nil {
		return &pb.Reply{Refusal: refusal}
	}
	return e.ask(events.SaleStream(id), request)
}

// Step reads a reservation or moves it on.
func (e *Engine) Step(step *pb.Step) (*pb.Reservation, error) {
	answered := make(chan *pb.Outcome, 1)
	e.SubmitStep(step, func(outcome *pb.Outcome) { answered <- outcome })
	outcome := <-answered
	if outcome.GetRefusal() != nil {
		return nil, outcome.GetRefusal()
	}
	return outcome.GetReservation(), nil
}

// SubmitStep is Step without waiting. done must not block.
func (e *Engine) SubmitStep(step *pb.Step, done func(*pb.Outcome)) {
	id, ok := domain.ParseReservationID(step.GetReservationId())
	if !ok {
		done(&pb.Outcome{Refusal: rules.ErrNoReservation})
		return
	}
	if segments := e.catalog.known(id.Sale); segments > 0 {
		e.sendStep(id, segments, step, done)
		return
	}
	go func() {
		if segments, refusal := e.lookUp(id.Sale); refusal != nil && refusal.GetCode() != pb.Refusal_not_found {
			done(&pb.Outcome{Refusal: refusal})
		} else {
			e.sendStep(id, segments, step, done)
		}
	}()
}

func (e *Engine) sendStep(id domain.ReservationID, segments int, step *pb.Step, done func(*pb.Outcome)) {
	if int(id.Segment) >= segments {
		done(&pb.Outcome{Refusal: rules.ErrNoReservation})
		return
	}
	e.submit(events.SegmentStream(id.Sale, int(id.Segment)), &pb.Request{Kind: &pb.Request_Step{Step: step}}, func(reply *pb.Reply) {
		outcome := outcomeOf(reply, 0)
		if outcome.GetRefusal() != nil && step.GetAction() == pb.Step_read {
			outcome = &pb.Outcome{Refusal: afterRead(outcome.GetRefusal())}
		}
		done(outcome)
	})
}

// Reservations is a page of one buyer's, newest first, as their home segment has them.
func (e *Engine) Reservations(saleID string, query *pb.BuyerQuery) (*pb.ReservationPage, error) {
	segments, refusal := e.catalog.segmentsOf(saleID)
	if refusal != nil {
		return nil, refusal
	}
	home := events.SegmentStream(saleID, rules.HomeSegment(query.GetUserId(), segments))
	reply := e.ask(home, &pb.Request{Kind: &pb.Request_BuyerQuery{BuyerQuery: query}})
	if reply.GetRefusal() != nil {
		return nil, afterRead(reply.GetRefusal())
	}
	return reply.GetPage(), nil
}

// outcomeOf is a reply's answer to one purchase or step.
func outcomeOf(reply *pb.Reply, index int) *pb.Outcome {
	if reply.GetRefusal() != nil || index >= len(reply.GetOutcomes()) {
		return &pb.Outcome{Refusal: cmp.Or(reply.GetRefusal(), resend.ErrInDoubt)}
	}
	return reply.GetOutcomes()[index]
}

// afterRead never says that the outcome is unknown, since a read has none.
func afterRead(refusal *pb.Refusal) *pb.Refusal {
	if refusal.GetCode() == pb.Refusal_outcome_unknown {
		return errUnread
	}
	return refusal
}

// Purge ends the life of a sale that has ended and has no holds. Its events are removed in the background.
func (e *Engine) Purge(saleID string) error {
	if _, refusal := e.catalog.segmentsOf(saleID); refusal != nil {
		return refusal
	}
	known := e.catalog.sales.Load() // A failover from here on replaces it, and may lose the purge.
	reply := e.ask(events.SaleStream(saleID), &pb.Request{Kind: &pb.Request_Purge{Purge: new(pb.Signal)}})
	// gone may be the answer to a second copy of this very command.
	if refusal := reply.GetRefusal(); refusal == nil {
		known.notePurged(saleID)
	} else if refusal.GetCode() != pb.Refusal_gone {
		return refusal
	}
	e.scheduler.NotePurge()
	return nil
}
