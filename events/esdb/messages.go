package esdb

import (
	"cmp"
	"errors"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/shared"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"flashsale/events"
)

var errStreamDeleted = errors.New("the stream is deleted")

// finalWithin bounds only the server's wait for an append's final message, which is also its first.
var finalWithin = &streams.BatchAppendReq_Options_Deadline{Deadline: durationpb.New(events.AppendTimeout)}

// requestOf puts a whole append in one message.
func requestOf(call int64, w numbered) *streams.BatchAppendReq {
	options := &streams.BatchAppendReq_Options{
		StreamIdentifier: &shared.StreamIdentifier{StreamName: []byte(w.stream)}, DeadlineOption: finalWithin,
	}
	switch expected := w.expected.(type) {
	case client.StreamRevision:
		options.ExpectedStreamPosition = &streams.BatchAppendReq_Options_StreamPosition{StreamPosition: expected.Value}
	case client.NoStream:
		options.ExpectedStreamPosition = new(streams.BatchAppendReq_Options_NoStream)
	case client.Any:
		options.ExpectedStreamPosition = new(streams.BatchAppendReq_Options_Any)
	}
	proposed := make([]*streams.BatchAppendReq_ProposedMessage, len(w.events))
	for i, e := range w.events {
		contentType := "application/octet-stream"
		if e.ContentType == client.ContentTypeJson {
			contentType = "application/json"
		}
		proposed[i] = &streams.BatchAppendReq_ProposedMessage{
			Id: idOf(client.UUIDAsInt64(e.EventID)), Data: e.Data, CustomMetadata: e.Metadata,
			Metadata: map[string]string{"type": e.EventType, "content-type": contentType},
		}
	}
	return &streams.BatchAppendReq{CorrelationId: idOf(call, w.number), Options: options, ProposedMessages: proposed, IsFinal: true}
}

func idOf(high, low int64) *shared.UUID {
	return &shared.UUID{Value: &shared.UUID_Structured_{
		Structured: &shared.UUID_Structured{MostSignificantBits: high, LeastSignificantBits: low},
	}}
}

// outcomeOf is the revision of an append's last event. Only the presence of a success means one: a server that does not
// handle an append sends an error whose code reads as OK.
func outcomeOf(answer *streams.BatchAppendResp) (events.Revision, error) {
	if success := answer.GetSuccess(); success != nil {
		return events.Revision(success.GetCurrentRevision()), nil
	}
	code, message := codes.Code(answer.GetError().GetCode()), cmp.Or(answer.GetError().GetMessage(), "the answer is empty")
	switch {
	case code == codes.AlreadyExists:
		return events.NoStream, events.ErrConflict
	case code == codes.NotFound:
		return events.NoStream, errStreamDeleted
	case code == codes.DeadlineExceeded, message == "Server Is Busy":
		code = codes.Aborted // The leader has given up on this append, and goes on with the others.
	case code == codes.OK:
		code = codes.Unavailable
	}
	for _, detail := range answer.GetError().GetDetails() {
		if bad := new(shared.BadRequest); detail.UnmarshalTo(bad) == nil {
			message += ": " + bad.GetMessage()
		}
	}
	return events.NoStream, status.Error(code, message)
}

// lastOfAll reads the last event of $all. Only a leader answers it, and only to a user who may read the whole log.
var lastOfAll = &streams.ReadReq{Options: &streams.ReadReq_Options{
	StreamOption: &streams.ReadReq_Options_All{All: &streams.ReadReq_Options_AllOptions{
		AllOption: &streams.ReadReq_Options_AllOptions_End{End: new(shared.Empty)},
	}},
	ReadDirection: streams.ReadReq_Options_Backwards,
	CountOption:   &streams.ReadReq_Options_Count{Count: 1},
	FilterOption:  new(streams.ReadReq_Options_NoFilter),
	UuidOption:    &streams.ReadReq_Options_UUIDOption{Content: new(streams.ReadReq_Options_UUIDOption_Structured)},
}}
