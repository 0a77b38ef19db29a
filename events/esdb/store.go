// Package esdb keeps the event log in EventStoreDB, as JSON events.
package esdb

import (
	"context"
	"fmt"
	"sync/atomic"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"

	"flashsale/events"
	_ "flashsale/events/esdb/protoclash" // Without it, a binary with the cluster panics before main.
)

// pageSize bounds the events that a reader holds at once.
const pageSize = 2048

// Store is an events.Store. Every call goes to the leader, so no answer comes from a follower's older copy.
type Store struct {
	pool     *pool
	hosts    string
	searched atomic.Pointer[search]
}

var _ events.Store = (*Store)(nil)

// Open connects to the servers of an esdb:// or esdb+discover:// URL.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	s := &Store{hosts: hosts(config)}
	if s.pool, err = newPool(config); err != nil {
		return nil, err
	}
	if err = s.pool.call(ctx, func(context.Context, *client.Client) error { return nil }); err != nil {
		err = s.failed("cannot connect to", brief(err))
	} else {
		err = events.CheckFormat(ctx, s)
	}
	if err != nil {
		s.pool.close()
		return nil, err
	}
	return s, nil
}

// Append relies on the server to recognise a resend by its event ids.
func (s *Store) Append(ctx context.Context, stream events.Stream, expected events.Revision, batch []events.Event) error {
	if err := events.CheckAppend(batch); err != nil {
		return err
	}
	encoded, err := encode(batch)
	if err != nil {
		return err
	}
	options := client.AppendToStreamOptions{ExpectedRevision: client.NoStream{}}
	if expected != events.NoStream {
		options.ExpectedRevision = client.Revision(uint64(expected))
	}
	var result *client.WriteResult
	err = s.pool.callToTheEnd(ctx, func(ctx context.Context, c *client.Client) (err error) {
		result, err = c.AppendToStream(ctx, stream.String(), options, encoded...)
		return err
	})
	switch {
	case hasCode(err, client.ErrorCodeWrongExpectedVersion):
		return events.ErrConflict
	case hasCode(err, client.ErrorCodeStreamDeleted):
		return fmt.Errorf("%w: %w", events.ErrConflict, damaged(stream))
	case invalid(err):
		return s.failed("append to", fmt.Errorf("%w: %w", events.ErrBadAppend, err))
	case err != nil:
		return s.failed("append to", err)
	case events.Revision(result.NextExpectedVersion) != expected+events.Revision(len(batch)):
		// A soft-deleted stream passes for a new one, but its numbering goes on.
		return damaged(stream)
	}
	return nil
}

// Head reads the stream's newest event.
func (s *Store) Head(ctx context.Context, stream events.Stream) (events.Revision, error) {
	newest, err := s.readPage(ctx, stream, client.ReadStreamOptions{Direction: client.Backwards, From: client.End{}}, 1)
	if len(newest) == 0 {
		return events.NoStream, err
	}
	return events.Revision(newest[0].EventNumber), nil
}

// ReadStream holds no connection while visit runs.
func (s *Store) ReadStream(ctx context.Context, stream events.Stream, from events.Revision, visit events.Visitor) error {
	var page []events.Recorded
	for next := max(from, 0); ; {
		options := client.ReadStreamOptions{Direction: client.Forwards, From: client.Revision(uint64(next))}
		stored, err := s.readPage(ctx, stream, options, pageSize)
		if len(stored) == 0 {
			return err
		}
		page = page[:0]
		for _, one := range stored {
			e, err := decode(one)
			if err != nil {
				return err
			}
			if e.Revision != next {
				return damaged(stream)
			}
			page, next = append(page, e), next+1
		}
		if err := visit(page); err != nil || len(page) < pageSize {
			return err
		}
	}
}

func (s *Store) readPage(
	ctx context.Context, stream events.Stream, options client.ReadStreamOptions, count uint64,
) (page []*client.RecordedEvent, err error) {
	err = s.pool.call(ctx, func(ctx context.Context, c *client.Client) (err error) {
		page, err = collect(c.ReadStream(ctx, stream.String(), options, count))
		return err
	})
	switch {
	case err == nil, noSuchStream(err):
		return page, nil
	case hasCode(err, client.ErrorCodeStreamDeleted):
		return nil, damaged(stream)
	default:
		return nil, s.failed("read from", err)
	}
}

// Shared is true: other nodes may use the same servers.
func (s *Store) Shared() bool {
	return true
}

// Close ends the calls in progress, followers included.
func (s *Store) Close() error {
	s.pool.close()
	return nil
}
