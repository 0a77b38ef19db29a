package esdb

import (
	"context"
	"encoding/json"
	"math"
	"slices"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/google/uuid"

	"flashsale/events"
)

// A checkpoint is the newest event of a stream of its own. Followers subscribe to none of these streams.
const (
	checkpointPrefix = "flashsale-checkpoint."
	// checkpointList has an event for each name, written before the checkpoint's first.
	checkpointList = "flashsale-checkpoints"
)

// ReadCheckpoint implements events.Store.
func (s *Store) ReadCheckpoint(ctx context.Context, name string) (events.Checkpoint, error) {
	last, err := s.readOwn(ctx, checkpointPrefix+name, newest, 1)
	if len(last) == 0 {
		return events.Checkpoint{Name: name}, err
	}
	return events.Checkpoint{Name: name, Version: int64(last[0].EventNumber) + 1, Value: last[0].Data}, nil
}

// CheckpointNames implements events.Store.
func (s *Store) CheckpointNames(ctx context.Context) (names []string, err error) {
	listed, err := s.readOwn(ctx, checkpointList, oldest, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	for _, entry := range listed {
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
	if c.Version == 0 {
		if err := s.addCheckpoint(ctx, c.Name); err != nil {
			return 0, err
		}
	}
	found, err := s.searchLast(ctx)
	if err != nil {
		return 0, err
	}
	written := client.EventData{EventType: "CheckpointWritten", Data: c.Value, Metadata: found.encode()}
	version, err := s.appendOwn(ctx, checkpointPrefix+c.Name, expecting(events.Revision(c.Version-1)), written)
	return int64(version + 1), err
}

func (s *Store) addCheckpoint(ctx context.Context, name string) error {
	if _, err := s.appendOwn(ctx, checkpointList, client.Any{}, client.EventData{EventType: "CheckpointAdded", Data: []byte(name)}); err != nil {
		return err
	}
	return s.setMetadata(ctx, checkpointPrefix+name, map[string]int64{"$maxCount": 1})
}

func (s *Store) setMetadata(ctx context.Context, name string, settings map[string]int64) error {
	data, err := json.Marshal(settings)
	if err == nil {
		_, err = s.appendOwn(ctx, metadataPrefix+name, client.Any{}, client.EventData{EventType: "$metadata", ContentType: client.ContentTypeJson, Data: data})
	}
	return err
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
