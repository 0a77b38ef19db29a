package codec

import (
	"fmt"
	"slices"
	"time"

	"flashsale/events"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protowire"
)

// The field numbers of StoredAppend and StoredEvent. Writing them directly spares a copy of every payload and four
// allocations an event.
const (
	fieldEvents protowire.Number = 1

	fieldID           protowire.Number = 1
	fieldTime         protowire.Number = 2
	fieldType         protowire.Number = 3
	fieldData         protowire.Number = 4
	fieldOriginalJSON protowire.Number = 5
)

// AppendBinary appends batch to dst as a StoredAppend message.
func AppendBinary(dst []byte, batch []events.Event) ([]byte, error) {
	for i := range batch {
		e := &batch[i]
		name, micros, payloadSize := e.Type(), uint64(e.Time.UnixMicro()), e.Payload.SizeVT()
		size := bytesFieldSize(len(e.ID)) + tagSize + protowire.SizeVarint(micros) + bytesFieldSize(len(name)) + bytesFieldSize(payloadSize)
		if e.OriginalJSON != nil {
			size += bytesFieldSize(len(e.OriginalJSON))
		}
		if cap(dst)-len(dst) < bytesFieldSize(size) {
			dst = slices.Grow(dst, len(dst)+bytesFieldSize(size)) // append would add only a quarter, and so copy a large batch many times.
		}
		dst = appendLength(dst, fieldEvents, size)
		dst = append(appendLength(dst, fieldID, len(e.ID)), e.ID[:]...)
		dst = protowire.AppendVarint(protowire.AppendTag(dst, fieldTime, protowire.VarintType), micros)
		dst = append(appendLength(dst, fieldType, len(name)), name...)
		dst = appendLength(dst, fieldData, payloadSize)
		dst = slices.Grow(dst, payloadSize)[:len(dst)+payloadSize]
		if _, err := e.Payload.MarshalToSizedBufferVT(dst); err != nil {
			return nil, fmt.Errorf("encode %s: %w", name, err)
		}
		if e.OriginalJSON != nil {
			dst = append(appendLength(dst, fieldOriginalJSON, len(e.OriginalJSON)), e.OriginalJSON...)
		}
	}
	return dst, nil
}

// tagSize holds for field numbers below 16.
const tagSize = 1

func bytesFieldSize(length int) int {
	return tagSize + protowire.SizeBytes(length)
}

// appendLength begins a field of so many bytes.
func appendLength(dst []byte, field protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.BytesType), uint64(length))
}

// DecodeBinary appends the events of a StoredAppend message to dst. They do not refer to data.
func DecodeBinary(dst []events.Event, data []byte) ([]events.Event, error) {
	err := eachField(data, func(field protowire.Number, stored []byte, _ uint64) error {
		if field != fieldEvents {
			return nil
		}
		e, err := decodeStored(stored)
		dst = append(dst, e)
		return err
	})
	if err != nil {
		return nil, err
	}
	return dst, nil
}

func decodeStored(stored []byte) (events.Event, error) {
	var e events.Event
	var id, name, data []byte
	err := eachField(stored, func(field protowire.Number, bytes []byte, number uint64) error {
		switch field {
		case fieldID:
			id = bytes
		case fieldTime:
			e.Time = time.UnixMicro(int64(number)).UTC()
		case fieldType:
			name = bytes
		case fieldData:
			data = bytes
		case fieldOriginalJSON:
			e.OriginalJSON = slices.Clone(bytes)
		}
		return nil
	})
	if err != nil {
		return e, err
	}
	if len(id) != len(e.ID) {
		return e, fmt.Errorf("%w: an event id has %d bytes", events.ErrUnreadable, len(id))
	}
	e.ID = uuid.UUID(id)
	newPayload, known := payloads[string(name)]
	if !known {
		return e, unknownType(string(name))
	}
	e.Payload = newPayload()
	if err := e.Payload.UnmarshalVT(data); err != nil {
		return e, fmt.Errorf("%w: event %s: %w", events.ErrUnreadable, e.ID, err)
	}
	return e, checkFormat(e.Payload)
}

func eachField(data []byte, visit func(field protowire.Number, bytes []byte, number uint64) error) error {
	for len(data) > 0 {
		var bytes []byte
		var number uint64
		field, kind, n := protowire.ConsumeTag(data)
		if n > 0 {
			data = data[n:]
			switch kind {
			case protowire.BytesType:
				bytes, n = protowire.ConsumeBytes(data)
			case protowire.VarintType:
				number, n = protowire.ConsumeVarint(data)
			default:
				n = protowire.ConsumeFieldValue(field, kind, data)
			}
		}
		if n < 0 {
			return fmt.Errorf("%w: a stored append is damaged: %w", events.ErrUnreadable, protowire.ParseError(n))
		}
		if err := visit(field, bytes, number); err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}
