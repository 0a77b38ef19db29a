package rules

import (
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// A backup lacks the end of its log, so any hold in it may have been paid, any entry served and any free unit sold.
// While it is being recovered, time decides nothing, and units go only to what an operator makes good.

var (
	errRecovering = pb.Refuse(pb.Refusal_paused,
		"the event log is being recovered from a backup, and nothing is sold until an operator ends that")
	errNotRecovering = pb.Refuse(pb.Refusal_wrong_status,
		"recovery is only for a log that is being recovered, and this one is not; send the purchase without it")
	// ErrPurgeInRecovery is there because the lost events may have moved the sale's end.
	ErrPurgeInRecovery = pb.Refuse(pb.Refusal_sale_in_use, "nothing is purged while the event log is being recovered from a backup")
	errNotInBackup     = pb.Refuse(pb.Refusal_not_found, "there is no reservation with this id in the backup that is being recovered; "+
		"if it was made after the backup, buy it again with recovery: true, and use the new id")
)

const stillWaiting = "in the backup that is being recovered, this entry still waits; if it was served later, " +
	"cancel it, buy its units with recovery: true and a new idempotency key, and use the new id"

// Recovery is how a segment stands to a recovery. It is no part of the log, so the segment is told before it decides.
type Recovery struct {
	// Active is set while the log is being recovered.
	Active bool
	// StopsHolds is set if no hold comes due.
	StopsHolds bool
}

// SetRecovery applies to the decisions that follow.
func (s *Segment) SetRecovery(r Recovery) { s.recovery = r }

// MarkRecovery notes on an event that it was decided in a recovery, if its type has a field for that. The audit then
// knows which rules applied.
func MarkRecovery(payload events.Payload) {
	message := payload.ProtoReflect()
	if field := message.Descriptor().Fields().ByName("recovery"); field != nil {
		message.Set(field, protoreflect.ValueOfBool(true))
	}
}

// closedTo is closed for a purchase. One that makes good what a backup lacks was sold already, whatever the terms now say.
func (s *Segment) closedTo(p *pb.Purchase, cart domain.Cart, now time.Time) *pb.Refusal {
	switch {
	case !p.GetRecovery():
		return s.closed(cart, p.GetEarly(), now)
	case s.recovery.Active:
		return nil
	default:
		return errNotRecovering
	}
}

// withRecoveryAdvice says what may be in the way of a purchase that makes good what a backup lacks.
func (s *Segment) withRecoveryAdvice(refusal *pb.Refusal) *pb.Refusal {
	if !s.recovery.Active {
		return refusal
	}
	refusal = proto.CloneOf(refusal)
	refusal.Detail += "; the backup that is being recovered may lack a restock, a refund, or the end of a hold or an entry: " +
		"repeat those, cancel the unpaid holds whose time has run out, and try again"
	return refusal
}
