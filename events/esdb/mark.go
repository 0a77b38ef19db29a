package esdb

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/google/uuid"

	"flashsale/events"
)

// Other applications may use the server, and any name of a stream. So each event of ours has a mark in its metadata.
// The mark names the event's stream, so that what a projection copies to another stream does not pass for ours.
const (
	markName   = "flashsale"
	beforeTime = `{"time":"`
	beforeMark = `","` + markName + `":"`
)

var errForeign = errors.New("flashsale did not write the event")

// origin is what an event's metadata says of its writer.
type origin int

const (
	foreign origin = iota
	marked
	// unmarked metadata is that of formats 1 and 2. Only the data can tell whether the event is ours.
	unmarked
)

// eventMetadata is stored beside an event's data.
type eventMetadata struct {
	// Time is when the event was decided. The server's own stamp is when it was written or copied.
	Time time.Time `json:"time"`
	// Protobuf is the payload again, if it was copied from a binary store with fields that have no name here.
	Protobuf []byte `json:"protobuf"`
}

func readMetadata(stored *client.RecordedEvent) (eventMetadata, origin, error) {
	if isServers(stored) {
		return eventMetadata{}, foreign, nil
	}
	if decided, found := readUsualMetadata(stored); found != foreign {
		return eventMetadata{Time: decided}, found, nil
	}
	m, found := eventMetadata{Time: stored.CreatedDate}, originOf(stored)
	if found != foreign && len(stored.UserMetadata) > 0 {
		if err := json.Unmarshal(stored.UserMetadata, &m); err != nil {
			return m, found, unreadableMetadata(stored, err)
		}
	}
	return m, found, nil
}

// readUsualMetadata needs no reflection. It says foreign for all that has more than the time and the mark.
func readUsualMetadata(stored *client.RecordedEvent) (decided time.Time, found origin) {
	members, begins := bytes.CutPrefix(stored.UserMetadata, []byte(beforeTime))
	members, ends := bytes.CutSuffix(members, []byte(`"}`))
	text, mark, hasMark := bytes.Cut(members, []byte(beforeMark))
	switch {
	case !begins || !ends || decided.UnmarshalText(text) != nil:
	case hasMark && string(mark) == stored.StreamID:
		return decided, marked
	case !hasMark && !raisesFormat(stored):
		return decided, unmarked
	}
	return decided, foreign
}

func originOf(stored *client.RecordedEvent) origin {
	var members map[string]json.RawMessage
	var mark string
	_ = json.Unmarshal(stored.UserMetadata, &members) // What is no object has no members.
	if json.Unmarshal(members[markName], &mark) == nil && mark == stored.StreamID || raisesFormat(stored) {
		return marked
	}
	if members["time"] == nil {
		return foreign
	}
	for name := range members {
		// The makers' Replicator adds members such as $originalPosition.
		if name != "time" && name != "protobuf" && !strings.HasPrefix(name, "$original") {
			return foreign
		}
	}
	return unmarked
}

// isServers is true of tombstones, and of links, which can have any metadata.
func isServers(stored *client.RecordedEvent) bool {
	return strings.HasPrefix(stored.EventType, "$")
}

// raisesFormat is true of the one event that needs no mark, since a later format may mark its events in another way.
func raisesFormat(stored *client.RecordedEvent) bool {
	return stored.EventType == "LogFormatRaised" && stored.StreamID == events.FormatStream().String()
}

func unreadableMetadata(stored *client.RecordedEvent, err error) error {
	return fmt.Errorf("%w: the metadata of event %d of %s: %w", events.ErrUnreadable, stored.EventNumber, stored.StreamID, err)
}

// blankType is that of an event which names nobody and is no part of the log. One ends each segment of a purged sale,
// since a scavenge keeps a stream's last event. In a copy, they take the revisions before a SalePurged.
const blankType = "Removed"

func blank(stream events.Stream) client.EventData {
	return client.EventData{
		EventID: uuid.New(), EventType: blankType, ContentType: client.ContentTypeJson,
		Data: []byte("{}"), Metadata: fmt.Appendf(nil, "{%q:%q}", markName, stream),
	}
}

// isBlank also knows those of format 2, which have no metadata.
func isBlank(stored *client.RecordedEvent) bool {
	return stored.EventType == blankType && (originOf(stored) == marked || len(stored.UserMetadata) == 0 && string(stored.Data) == "{}")
}

// inLog reports whether an event is one of the log's, readable or not.
func inLog(stored *client.RecordedEvent) bool {
	if !hasOurPrefix(stored.StreamID) || isBlank(stored) {
		return false
	}
	if _, found := readUsualMetadata(stored); found == marked && !isServers(stored) {
		return true
	}
	_, err := decode(stored)
	return !errors.Is(err, errForeign)
}

// isForeign reports whether an event in a stream with one of our names is somebody else's.
func isForeign(stored *client.RecordedEvent) bool {
	return !isBlank(stored) && !inLog(stored)
}
