package esdb

import (
	"encoding/base64"
	"fmt"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/events/internal/jsonform"
)

func encode(stream events.Stream, batch []events.Event) ([]client.EventData, error) {
	const usualBytes = 360
	encoded := make([]client.EventData, len(batch))
	buffer := make([]byte, 0, usualBytes*len(batch))
	name := stream.String()
	for i, e := range batch {
		start := len(buffer)
		buffer = codec.AppendData(buffer, e)
		middle := len(buffer)
		buffer = e.Time.UTC().AppendFormat(append(buffer, beforeTime...), time.RFC3339Nano)
		buffer = append(append(buffer, beforeMark...), name...)
		if jsonform.HasUnknownFields(e.Payload) {
			binary := make([]byte, e.Payload.SizeVT())
			if _, err := e.Payload.MarshalToSizedBufferVT(binary); err != nil {
				return nil, fmt.Errorf("%w: encode %s: %w", events.ErrBadAppend, e.Type(), err)
			}
			buffer = base64.StdEncoding.AppendEncode(append(buffer, `","protobuf":"`...), binary)
		}
		buffer = append(buffer, `"}`...)
		encoded[i] = client.EventData{
			EventID: e.ID, EventType: e.Type(), ContentType: client.ContentTypeJson,
			Data: buffer[start:middle], Metadata: buffer[middle:],
		}
	}
	return encoded, nil
}

// decode fails with errForeign for an event that flashsale did not write.
func decode(stored *client.RecordedEvent) (events.Recorded, error) {
	metadata, origin, err := readMetadata(stored)
	if origin == foreign {
		return events.Recorded{}, errForeign
	}
	var e events.Recorded
	if err == nil {
		e, err = decodeWith(stored, metadata)
	}
	// The releases that set no mark wrote nothing that this one does not know.
	if origin == unmarked && (err != nil || e.OriginalJSON != nil) {
		return events.Recorded{}, errForeign
	}
	return e, err
}

func decodeWith(stored *client.RecordedEvent, metadata eventMetadata) (events.Recorded, error) {
	stream, err := events.ParseStream(stored.StreamID)
	if err != nil {
		return events.Recorded{}, err
	}
	e, err := codec.DecodeData(stored.EventType, stored.Data)
	if err != nil {
		return events.Recorded{}, fmt.Errorf("event %d of %s: %w", stored.EventNumber, stream, err)
	}
	if metadata.Protobuf != nil {
		e.Payload = e.Payload.ProtoReflect().New().Interface().(events.Payload)
		if err := e.Payload.UnmarshalVT(metadata.Protobuf); err != nil {
			return events.Recorded{}, unreadableMetadata(stored, err)
		}
	}
	e.ID, e.Time = stored.EventID, metadata.Time.Truncate(time.Microsecond).UTC()
	return events.Recorded{
		Event: e, Stream: stream, Revision: events.Revision(stored.EventNumber), Position: positionOf(stored),
	}, nil
}

func positionOf(stored *client.RecordedEvent) events.Position {
	return events.Position{Major: stored.Position.Commit, Minor: stored.Position.Prepare, Event: stored.EventID}
}
