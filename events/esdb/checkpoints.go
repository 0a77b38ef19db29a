package esdb

import (
	"context"
	"math"
	"slices"
	"strings"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/google/uuid"

	"flashsale/events"
)

// A checkpoint is the newest event of its type in a stream of its own. Followers subscribe to none of these streams.
const (
	checkpointPrefix, checkpointType = "flashsale-checkpoint.", "CheckpointWritten"
	// checkpointList has an event for each name, written before the checkpoint's first.
	checkpointList, checkpointListType = "flashsale-checkpoints", "CheckpointAdded"
	// keptCheckpoints is more than one, so that a stray event in the stream does not hide the checkpoint.
	keptCheckpoints = 4
)

// ReadCheckpoint implements events.Store.
func (s *Store) ReadCheckpoint(ctx context.Context, name string) (events.Checkpoint, error) {
	c := events.Checkpoint{Name: name}
	for page, err := range s.readBackwards(ctx, checkpointPrefix+name) {
		if err != nil {
			return events.Checkpoint{Name: name}, s.failed("read from", err)
		}
		for _, stored := range page {
			if c.Version = max(c.Version, int64(stored.EventNumber)+1); stored.EventType == checkpointType {
				c.Value = stored.Data
				return c, nil
			}
		}
	}
	return c, nil
}

// CheckpointNames implements events.Store.
func (s *Store) CheckpointNames(ctx context.Context, prefix string) (names []string, err error) {
	listed, err := s.readOwn(ctx, checkpointList, oldest, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	for _, entry := range listed {
		if entry.EventType != checkpointListType || !strings.HasPrefix(string(entry.Data), prefix) {
			continue
		}
		c, err := s.ReadCheckpoint(ctx, string(entry.Data))
		if err != nil {
			return nil, err
		}
		if c.Version > 0 {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// WriteCheckpoint implements events.Store.
func (s *Store) WriteCheckpoint(ctx context.Context, c events.Checkpoint) (int64, error) {
	if err := c.Check(); err != nil {
		return 0, err
	}
	if prepared, _ := s.prepared.Get(c.Name); !prepared || c.Version == 0 {
		if err := s.prepareCheckpoint(ctx, c); err != nil {
			return 0, err
		}
		s.prepared.Update(c.Name, func(bool, bool) bool { return true })
	}
	found, err := s.searchLast(ctx)
	if err != nil {
		return 0, err
	}
	written := client.EventData{EventType: checkpointType, Data: c.Value, Metadata: found.encode()}
	version, err := s.appendOwn(ctx, checkpointPrefix+c.Name, expecting(events.Revision(c.Version-1)), written)
	if err == nil && len(c.Value) == 0 && version > 0 {
		err = s.setMetadata(ctx, checkpointPrefix+c.Name, "$tb", int64(version))
	}
	return int64(version + 1), err
}

// prepareCheckpoint lists a checkpoint and then limits its stream. A stream that has events but not that limit needs both
// too: an earlier release kept only one event, and another application may have begun the stream.
func (s *Store) prepareCheckpoint(ctx context.Context, c events.Checkpoint) error {
	stream := checkpointPrefix + c.Name
	if c.Version > 0 {
		if changed, err := s.metadataWith(ctx, stream, "$maxCount", keptCheckpoints); changed == nil {
			return err
		}
	}
	if _, err := s.appendOwn(ctx, checkpointList, client.Any{}, client.EventData{EventType: checkpointListType, Data: []byte(c.Name)}); err != nil {
		return err
	}
	return s.setMetadata(ctx, stream, "$maxCount", keptCheckpoints)
}

// appendOwn writes an event that is the store's own and no part of the log, and returns its revision.
func (s *Store) appendOwn(ctx context.Context, name string, expected client.ExpectedRevision, e client.EventData) (events.Revision, error) {
	e.EventID = uuid.New()
	return s.send(ctx, name, expected, e)
}

func (s *Store) readOwn(ctx context.Context, name string, options client.ReadStreamOptions, count uint64) ([]*client.RecordedEvent, error) {
	page, err := s.read(ctx, name, options, count)
	if err != nil && !noSuchStream(err) {
		return nil, s.failed("read from", err)
	}
	return page, nil
}
