package proof

import (
	"github.com/go-faster/jx"
	"google.golang.org/protobuf/reflect/protoreflect"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// isPublic says whether a proof has a field. Text is private unless it is named here, so a new field cannot leak any.
func isPublic(field protoreflect.FieldDescriptor) bool {
	switch field.Name() {
	case "id", "item", "items", "name", "currency", "user_id", "reservation_id", "seed", "commitment", "beacon_signature":
		return true
	case "by":
		// Who took an entry or a win away is part of the draw's story.
		event := field.ContainingMessage().Name()
		return event == "LineLeft" || event == "ReservationReleased" || event == "UnitsRefunded"
	case "charge", "no_charge", "payment_failed":
		return false
	default:
		return !field.IsMap() && field.Kind() != protoreflect.StringKind && field.Kind() != protoreflect.BytesKind
	}
}

// redactor turns a sale's events into the lines of a proof.
type redactor struct {
	// omitted counts the events that each stream has lost. Later revisions are lowered by that, so a gap is still a fault.
	omitted map[events.Stream]events.Revision
	data    []byte
	in      jx.Decoder
	out     jx.Encoder
}

// line is empty for an event that moves no unit, and is valid until the next call.
func (r *redactor) line(e events.Recorded) ([]byte, error) {
	switch e.Payload.(type) {
	case *pb.ChargeRecorded, *pb.RefusalsCounted:
		r.omitted[e.Stream]++
		return nil, nil
	}
	r.data = codec.AppendData(r.data[:0], e.Event)
	r.in.ResetBytes(r.data)
	r.out.Reset()
	if err := r.copyMessage(e.Payload.ProtoReflect().Descriptor()); err != nil {
		return nil, err
	}
	// A position would tell how much the shop's other sales have sold.
	e.OriginalJSON, e.Position, e.Revision = r.out.Bytes(), events.Position{}, e.Revision-r.omitted[e.Stream]
	r.data = codec.AppendLine(r.data[:0], e)
	return r.data, nil
}

func (r *redactor) copyMessage(message protoreflect.MessageDescriptor) error {
	r.out.ObjStart()
	defer r.out.ObjEnd()
	return r.in.Obj(func(_ *jx.Decoder, name string) error {
		field := message.Fields().ByName(protoreflect.Name(name))
		if field == nil || !isPublic(field) {
			return r.in.Skip()
		}
		r.out.FieldStart(name)
		return r.copyValue(field)
	})
}

func (r *redactor) copyValue(field protoreflect.FieldDescriptor) error {
	switch kind := r.in.Next(); {
	case kind == jx.Object && field.Message() != nil:
		return r.copyMessage(field.Message())
	case kind == jx.Array:
		r.out.ArrStart()
		defer r.out.ArrEnd()
		return r.in.Arr(func(*jx.Decoder) error { return r.copyValue(field) })
	case field.Name() == "reservation_id":
		id, err := r.in.Str()
		r.out.Str(withoutNonce(id))
		return err
	default:
		value, err := r.in.Raw()
		r.out.Raw(value)
		return err
	}
}

// withoutNonce keeps of a reservation's id what tells it from the others. A checkout may take the whole id as the right
// to pay for a winner's hold.
func withoutNonce(text string) string {
	id, wellFormed := domain.ParseReservationID(text)
	if !wellFormed {
		return ""
	}
	id.Nonce = 0
	return id.String()
}
