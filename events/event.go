// Package events is the event log: what an event is, and the contract that every store keeps.
package events

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"flashsale/events/internal/jsonform"
	"flashsale/internal/domain"
)

// Payload is one of the event messages of events.proto.
type Payload interface {
	proto.Message
	SizeVT() int
	MarshalToSizedBufferVT(buffer []byte) (int, error)
	UnmarshalVT(data []byte) error
}

// Event is a decision. Once it has been handed to a store, or come from one, it is shared and must not change.
type Event struct {
	ID uuid.UUID
	// Time is when it was decided, in UTC, to the microsecond.
	Time    time.Time
	Payload Payload
	// OriginalJSON is set if the payload was read from JSON with members unknown here, so that they are kept.
	OriginalJSON []byte
}

// Revision counts the events of a stream from 0.
type Revision int64

// NoStream is the revision of a stream without events.
const NoStream Revision = -1

// Recorded is an event, and where the log has it.
type Recorded struct {
	Event
	Stream   Stream
	Revision Revision
	Position Position
}

// Batch is recorded events as an Append takes them.
func Batch(recorded []Recorded) []Event {
	batch := make([]Event, len(recorded))
	for i, e := range recorded {
		batch[i] = e.Event
	}
	return batch
}

// New stamps a payload. The id is random because stores take an append whose ids they hold for a resend:
// two rival decisions must never share one.
func New(payload Payload, now time.Time) Event {
	return Stamp(payload, now, rand.Uint64(), rand.Uint64())
}

// Stamp is New for callers that bring their own random bits.
func Stamp(payload Payload, now time.Time, high, low uint64) Event {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], high)
	binary.BigEndian.PutUint64(id[8:], low)
	id[6] = id[6]&0x0f | 0x40 // Version 4.
	id[8] = id[8]&0x3f | 0x80 // RFC 9562 variant.
	return Event{ID: id, Time: time.UnixMicro(now.UnixMicro()).UTC(), Payload: payload}
}

// Type is the name of the payload's message, such as StockReserved.
func (e Event) Type() string {
	if row := domain.EventTypeOf(e.Payload); row != nil {
		return row.Name
	}
	return string(e.Payload.ProtoReflect().Descriptor().Name())
}

// TimeLayout is how every time is written, in UTC. It has one width, so times sort as text.
const TimeLayout = "2006-01-02T15:04:05.000000Z"

// FormatTime writes t in UTC, in TimeLayout.
func FormatTime(t time.Time) string {
	return string(AppendTime(make([]byte, 0, len(TimeLayout)), t))
}

// AppendTime is FormatTime that appends to dst.
func AppendTime(dst []byte, t time.Time) []byte {
	return jsonform.AppendTime(dst, t)
}
