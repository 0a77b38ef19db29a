package esdb

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
)

// A scavenge leaves nothing by which to tell the position of a removed event from another log's. So a removal first
// notes a checksum of each position, in a stream for the sale, and lists that stream with the range that it covers.
const (
	notesPrefix, notesType   = "flashsale-removed.", "PositionsNoted"
	notesList, notesListType = "flashsale-removed", "NotesListed"
)

// covered is a range of commit positions.
type covered struct {
	From    uint64 `json:"from"`
	Through uint64 `json:"through"`
}

func (c covered) has(position events.Position) bool {
	return c.From <= position.Major && position.Major <= c.Through
}

// listedNotes is an event of notesList.
type listedNotes struct {
	Sale string `json:"sale"`
	covered
}

// note is the metadata of an event whose data is checksums. The last one also says how far the removal has come.
type note struct {
	covered
	Purge events.Revision `json:"purge"`
	// Index is that of a stream in Purge.Streams, and Next is its first revision that has not been noted.
	Index int             `json:"place"`
	Next  events.Revision `json:"next"`

	revision events.Revision
}

func checksumOf(position events.Position) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE([]byte(position.String())))
}

// openNotes returns the sale's last note. Only its revision is set if it is of an earlier purge, or there is none.
func (s *Store) openNotes(ctx context.Context, purge events.Purge) (last note, err error) {
	stored, err := s.readOwn(ctx, notesPrefix+purge.Sale, newest, 1)
	if len(stored) == 0 {
		return note{revision: events.NoStream}, err
	}
	if err := json.Unmarshal(stored[0].UserMetadata, &last); err != nil || last.Purge != purge.Revision || last.Index < 0 {
		last = note{}
	}
	last.revision = events.Revision(stored[0].EventNumber)
	return last, nil
}

// note records a page of the stream at an index, unless another process has written a note since the last.
func (s *Store) note(ctx context.Context, purge events.Purge, last note, index int, page []*client.RecordedEvent) error {
	if last.covered == (covered{}) {
		if err := s.listNotes(ctx, purge); err != nil {
			return err
		}
	}
	var checksums []byte
	for _, stored := range page {
		checksums = append(checksums, checksumOf(positionOf(stored))...)
	}
	end := page[len(page)-1]
	metadata, err := json.Marshal(note{
		covered: covered{page[0].Position.Commit, end.Position.Commit}, Purge: purge.Revision, Index: index, Next: events.Revision(end.EventNumber) + 1,
	})
	if err != nil {
		return err
	}
	noted := client.EventData{EventType: notesType, Data: checksums, Metadata: metadata}
	if _, err := s.appendOwn(ctx, notesPrefix+purge.Sale, expecting(last.revision), noted); !errors.Is(err, events.ErrConflict) {
		return err
	}
	return nil
}

func (s *Store) listNotes(ctx context.Context, purge events.Purge) error {
	listed := listedNotes{purge.Sale, covered{purge.Position.Major, purge.Position.Major}}
	for _, stream := range purge.Streams() {
		first, _, err := s.readPage(ctx, "", stream, oldest, 1)
		if err != nil {
			return err
		}
		if len(first) > 0 {
			listed.From = min(listed.From, first[0].Position.Commit)
		}
	}
	data, err := json.Marshal(listed)
	if err == nil {
		_, err = s.appendOwn(ctx, notesList, client.Any{}, client.EventData{EventType: notesListType, ContentType: client.ContentTypeJson, Data: data})
	}
	return err
}

// wasRemoved reports whether a position is that of an event which a purge has removed from this log.
func (s *Store) wasRemoved(ctx context.Context, position events.Position) (bool, error) {
	checksum := checksumOf(position)
	return s.anyOwn(ctx, notesList, notesListType, func(entry *client.RecordedEvent) (bool, error) {
		var listed listedNotes
		if err := json.Unmarshal(entry.Data, &listed); err != nil || !listed.has(position) {
			return false, err
		}
		return s.anyOwn(ctx, notesPrefix+listed.Sale, notesType, func(stored *client.RecordedEvent) (bool, error) {
			var n note
			if err := json.Unmarshal(stored.UserMetadata, &n); err != nil || !n.has(position) {
				return false, err
			}
			for noted := range slices.Chunk(stored.Data, crc32.Size) {
				if slices.Equal(noted, checksum) {
					return true, nil
				}
			}
			return false, nil
		})
	})
}

// anyOwn reads one of the store's own streams until an event of a type matches.
func (s *Store) anyOwn(ctx context.Context, name, eventType string, matches func(*client.RecordedEvent) (bool, error)) (bool, error) {
	const count = 512
	for from := events.Revision(0); ; from += count {
		page, err := s.readOwn(ctx, name, forwardsFrom(from), count)
		for _, stored := range page {
			if stored.EventType != eventType {
				continue
			}
			if found, err := matches(stored); err != nil {
				return false, fmt.Errorf("search %s: %w", name, err)
			} else if found {
				return true, nil
			}
		}
		if len(page) < count {
			return false, err
		}
	}
}

// startBefore is where a subscription can start that is to bring all after a scavenged event.
func (s *Store) startBefore(ctx context.Context, position events.Position) (client.AllPosition, error) {
	from := client.Position{Commit: position.Major, Prepare: position.Minor}
	before, err := s.readAll(ctx, client.ReadAllOptions{Direction: client.Backwards, From: from}, 1)
	switch {
	case err != nil && !invalid(err) && !invalidPosition(err):
		return nil, s.failed("read from", err)
	case len(before) == 0 || positionOf(before[0]).Compare(position) > 0:
		return client.Start{}, nil
	}
	return before[0].Position, nil
}
