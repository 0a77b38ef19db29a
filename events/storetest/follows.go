package storetest

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"flashsale/events"
)

func followResumesAnywhere(l *Log) {
	var sent []events.Event
	for i, size := range []int{3, 1, 4} {
		sent = append(sent, l.Append(l.Stream(i%2), Purchases(size))...)
	}
	all := l.After(l.start)
	RequireEvents(l.t, sent, all)
	for i, e := range all {
		position, err := events.ParsePosition(e.Position.String())
		require.NoError(l.t, err)
		RequireSame(l.t, all[i+1:], l.After(position))
	}
	following := l.Follow(l.Last(), 2)
	RequireEvents(l.t, l.Append(l.Stream(0), Purchases(2)), following())
}

func followersAgreeOnOneOrder(l *Log) {
	RaceFollowers(l)
}

// RaceFollowers writes through every Log at once, all on one log, and checks what their followers see meanwhile.
func RaceFollowers(logs ...*Log) {
	const writers, appends, size = 9, 30, 3
	t, start := logs[0].t, logs[0].Last()
	var followers []func() []events.Recorded
	for i := range 3 {
		followers = append(followers, logs[i%len(logs)].Follow(start, writers*appends*size))
	}
	// latest is an event whose append has succeeded, and follows maps events to the one that was latest as they began.
	var latest atomic.Pointer[uuid.UUID]
	var follows sync.Map
	require.NoError(t, errors.Join(together(writers, func(writer int) error {
		l := logs[writer%len(logs)]
		for i := range appends {
			batch := Purchases(size)
			if earlier := latest.Load(); earlier != nil {
				follows.Store(batch[0].ID, *earlier)
			}
			if err := events.Commit(l.ctx, l.Store, l.Stream(writer), events.Revision(i*size-1), batch, events.Guard{}); err != nil {
				return err
			}
			latest.Store(&batch[size-1].ID)
		}
		return nil
	})...))

	all := logs[0].After(start)
	RequireOrdered(t, all)
	seen := map[any]bool{}
	for _, e := range all {
		if earlier, ok := follows.Load(e.ID); ok {
			require.True(t, seen[earlier], "%s comes before an append that had succeeded when it began", e.ID)
		}
		seen[e.ID] = true
	}
	for _, following := range followers {
		RequireSame(t, all, following())
	}
}

func blockedFollowerMissesNothing(l *Log) {
	const appends, size = 20, 50
	blocked, release := make(chan struct{}), make(chan struct{})
	slow := l.followWith(l.start, 1+appends*size, sync.OnceFunc(func() {
		close(blocked)
		select {
		case <-release:
		case <-l.ctx.Done():
		}
	}))
	quick := l.Follow(l.start, 1+appends*size)
	sent := l.Append(l.Stream(0), Purchases(1))
	select {
	case <-blocked:
	case <-l.ctx.Done():
	}
	for i := range appends {
		sent = append(sent, l.Append(l.Stream(i%3), Purchases(size))...)
	}
	RequireEvents(l.t, sent, quick())
	close(release)
	RequireEvents(l.t, sent, slow())
}

func foreignPositionsAreRefused(l *Log) {
	refused := func(name string, position events.Position) {
		require.ErrorIs(l.t, FirstError(l.Store.Follow(l.ctx, position)), events.ErrForeignPosition, name)
	}
	refused("beyond the end, before any append", events.Position{Major: l.start.Major + 1<<20, Minor: l.start.Minor, Event: uuid.New()})
	l.Append(l.Stream(0), Purchases(3))
	l.Append(l.Stream(1), Purchases(2))
	for _, e := range l.After(l.start) {
		refused("another event's id", events.Position{Major: e.Position.Major, Minor: e.Position.Minor, Event: uuid.New()})
	}
	last := l.Last()
	refused("beyond the end", events.Position{Major: last.Major + 1<<20, Minor: last.Minor, Event: last.Event})
	refused("the largest numbers", events.Position{Major: math.MaxUint64, Minor: math.MaxUint64, Event: uuid.New()})
	refused("an id alone", events.Position{Event: uuid.New()})
}

// followIdly returns once a follower has seen the whole log. Its error arrives on the channel.
func (l *Log) followIdly(ctx context.Context) <-chan error {
	l.Append(l.Stream(0), Purchases(1))
	arrived, ended := make(chan struct{}), make(chan error, 1)
	go func() { ended <- Drain(l.Store.Follow(ctx, l.start), func() { close(arrived) }) }()
	select {
	case <-arrived:
	case err := <-ended:
		l.t.Fatalf("the follower ended before its first event: %v", err)
	}
	return ended
}

func followEndsWithContext(l *Log) {
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	ended := l.followIdly(ctx)
	cancel()
	require.ErrorIs(l.t, <-ended, context.Canceled)
}

func closeEndsEverything(l *Log) {
	ended := l.followIdly(l.ctx)
	require.NoError(l.t, l.Store.Close())
	require.Error(l.t, <-ended)
	err := events.Commit(l.ctx, l.Store, l.Stream(1), events.NoStream, Purchases(1), events.Guard{})
	require.Error(l.t, err)
	require.NotErrorIs(l.t, err, events.ErrConflict)
	_, err = l.Store.Head(l.ctx, l.Stream(0))
	require.Error(l.t, err)
	require.NoError(l.t, l.ctx.Err(), "the calls ended only with their context")
}
