// Package esdb keeps the event log in EventStoreDB, as JSON events.
package esdb

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"flashsale/events"
	_ "flashsale/events/esdb/protoclash" // Without it, a binary with the cluster panics before main.
	"flashsale/events/internal/fanout"
	"flashsale/internal/cache"
)

// pageSize bounds the events that a reader holds at once.
const pageSize = 2048

// Store is an events.Store. Every call goes to the leader, so no answer comes from a follower's older copy.
type Store struct {
	pool     *pool
	hosts    string
	searched atomic.Pointer[searched]
	// longSearch is the search for the log's end that has many foreign events to pass.
	longSearch singleflight.Group
	readOnly   bool
	whole      wholeStreams
	// intruded has the sales in whose streams a subscription has met a foreign event.
	intruded *cache.Cache[string, bool]
	// prepared has the checkpoints that are known to be listed, and their streams limited.
	prepared *cache.Cache[string, bool]
	// truncations counts those of sales' streams that subscriptions have met, or may have skipped.
	truncations atomic.Uint64
	// tombstones maps an event's position to that of a tombstone that a subscription met before the next event.
	tombstones sync.Map
	followers  *fanout.Hub
	appended   *cache.Cache[events.Stream, lastAppended]
	// drops counts the leaders that have been connected to, and the subscriptions that have ended with a fault.
	drops  atomic.Uint64
	epochs events.Epochs
	// leader is the address of the last leader. The pool's mutex guards it, and leaderChanged.
	leader        string
	leaderChanged func(address string)
}

var _ events.Store = (*Store)(nil)

// Open connects to the servers of an esdb:// or esdb+discover:// URL, or of its kurrentdb spelling. If they have no
// leader yet, it waits for one up to the deadline.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	s := &Store{hosts: strings.Join(seeds(config), ",")}
	s.pool = newPool(config, s.noteLeader)
	s.whole.streams = cache.New[events.Stream, finding](cachedStreams)
	s.intruded = cache.New[string, bool](cachedStreams)
	s.prepared = cache.New[string, bool](cachedStreams)
	s.appended = cache.New[events.Stream, lastAppended](cachedStreams)
	s.followers = fanout.New(s.pool.open, s.followLeaders)
	connecting, cancel := context.WithTimeout(ctx, s.pool.deadline)
	defer cancel()
	if _, err = s.pool.awaitLeader(connecting, ""); err != nil {
		err = s.failed("cannot connect to", err)
	} else if _, err = events.ReadFormat(ctx, s); err == nil {
		err = s.checkWhole(ctx, events.FormatStream()) // A user who may not read metadata learns it now.
	}
	if err != nil {
		s.pool.close()
		return nil, err
	}
	return s, nil
}

// OpenReadOnly is Open for a store that writes nothing of its own accord.
func OpenReadOnly(ctx context.Context, url string) (*Store, error) {
	s, err := Open(ctx, url)
	if err == nil {
		s.readOnly = true
	}
	return s, err
}

// OnLeaderChange has changed called whenever calls move to another member. It must not block or call the store.
func (s *Store) OnLeaderChange(changed func(address string)) {
	s.pool.mutex.Lock()
	defer s.pool.mutex.Unlock()
	s.leaderChanged = changed
}

func (s *Store) noteLeader(address string) {
	s.drops.Add(1)
	if address != s.leader && s.leaderChanged != nil {
		s.leaderChanged(address)
	}
	s.leader = address
}

// Epochs implements events.Store. The server does not tell its histories apart, so there are none.
func (s *Store) Epochs() *events.Epochs {
	return &s.epochs
}

// Size implements events.Store. The server does not tell the size of its log.
func (*Store) Size(context.Context) (int64, error) {
	return 0, errors.ErrUnsupported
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
