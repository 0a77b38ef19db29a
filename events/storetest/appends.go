package storetest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func unknownStreamIsEmpty(l *Log) {
	require.Equal(l.t, events.NoStream, l.Head(l.Stream(0)))
	require.Empty(l.t, l.Read(l.Stream(0), 0))
	require.Empty(l.t, l.After(l.start))
}

func appendsNumberAStream(l *Log) {
	stream := l.Stream(0)
	sent := l.Append(stream, Purchases(1))
	require.EqualValues(l.t, 0, l.Head(stream))
	sent = append(sent, l.Append(stream, Purchases(3))...)
	require.EqualValues(l.t, 3, l.Head(stream))

	read := l.Read(stream, 0)
	RequireEvents(l.t, sent, read)
	RequireOrdered(l.t, read)
	require.Equal(l.t, stream, read[0].Stream)
	require.Equal(l.t, read[3].Position, l.Last())
	RequireSame(l.t, read, l.After(l.start))
}

func wrongRevisionConflicts(l *Log) {
	stream := l.Stream(0)
	require.ErrorIs(l.t, events.Commit(l.ctx, l.Store, stream, 0, Purchases(1), events.Guard{}), events.ErrConflict)
	sent := l.Append(stream, Purchases(3))
	for _, expected := range []events.Revision{events.NoStream, 0, 1, 3, 1000} {
		require.ErrorIs(l.t, events.Commit(l.ctx, l.Store, stream, expected, Purchases(2), events.Guard{}), events.ErrConflict, "at %d", expected)
	}
	RequireEvents(l.t, sent, l.After(l.start))
}

// together runs count functions at once, and returns their errors.
func together(count int, run func(i int) error) []error {
	errs := make([]error, count)
	start := make(chan struct{})
	var running sync.WaitGroup
	for i := range count {
		running.Go(func() {
			<-start
			errs[i] = run(i)
		})
	}
	close(start)
	running.Wait()
	return errs
}

func oneRacingWriterWins(l *Log) {
	stream := l.Stream(0)
	var won []events.Event
	for range 5 {
		head := l.Head(stream)
		batches := make([][]events.Event, 16)
		winners := 0
		for i, err := range together(len(batches), func(i int) error {
			batches[i] = Purchases(1 + i%3)
			return events.Commit(l.ctx, l.Store, stream, head, batches[i], events.Guard{})
		}) {
			if err == nil {
				won, winners = append(won, batches[i]...), winners+1
			} else {
				require.ErrorIs(l.t, err, events.ErrConflict)
			}
		}
		require.Equal(l.t, 1, winners)
	}
	RequireEvents(l.t, won, l.After(l.start))
}

func conflictFailsNoOtherAppend(l *Log) {
	for i, err := range together(32, func(i int) error {
		return events.Commit(l.ctx, l.Store, l.Stream(i), events.NoStream+events.Revision(i%2), Purchases(2), events.Guard{})
	}) {
		if i%2 == 0 {
			require.NoError(l.t, err)
		} else {
			require.ErrorIs(l.t, err, events.ErrConflict)
		}
	}
	read := l.After(l.start)
	require.Len(l.t, read, 32)
	RequireOrdered(l.t, read)
}

func identicalResendSucceeds(l *Log) {
	stream := l.Stream(0)
	first, second := Purchases(3), Purchases(2)
	require.NoError(l.t, errors.Join(together(4, func(int) error {
		return l.settle(stream, events.NoStream, first)
	})...))
	l.Append(stream, second)
	third := l.Append(stream, Purchases(600))

	require.NoError(l.t, events.Commit(l.ctx, l.Store, stream, events.NoStream, first, events.Guard{}))
	require.NoError(l.t, events.Commit(l.ctx, l.Store, stream, 2, second, events.Guard{}))
	require.NoError(l.t, events.Commit(l.ctx, l.Store, stream, 4, third, events.Guard{}))
	RequireEvents(l.t, slices.Concat(first, second, third), l.After(l.start))
}

// settle resends until the outcome is known. A store may leave it open while the original is in flight.
func (l *Log) settle(stream events.Stream, expected events.Revision, batch []events.Event) (err error) {
	for range 5 {
		if err = events.Commit(l.ctx, l.Store, stream, expected, batch, events.Guard{}); err == nil || errors.Is(err, events.ErrConflict) {
			break
		}
	}
	return err
}

func changedResendConflicts(l *Log) {
	stream := l.Stream(0)
	sent := l.Append(stream, Purchases(3))
	for name, batch := range map[string][]events.Event{
		"longer":         slices.Concat(sent, Purchases(1)),
		"another first":  slices.Concat(Purchases(1), sent[1:]),
		"another middle": slices.Concat(sent[:1], Purchases(1), sent[2:]),
		"another last":   slices.Concat(sent[:2], Purchases(1)),
	} {
		require.ErrorIs(l.t, events.Commit(l.ctx, l.Store, stream, events.NoStream, batch, events.Guard{}), events.ErrConflict, name)
	}
	require.ErrorIs(l.t, events.Commit(l.ctx, l.Store, stream, 0, sent, events.Guard{}), events.ErrConflict, "at another revision")
	RequireEvents(l.t, sent, l.After(l.start))
}

func resendSettlesAbandonedAppend(l *Log) {
	stream := l.Stream(0)
	var sent []events.Event
	for i := range 12 {
		batch, expected := Purchases(2), events.Revision(len(sent)-1)
		hurried, cancel := context.WithTimeout(l.ctx, time.Duration(i*i)*20*time.Microsecond)
		err := events.Commit(hurried, l.Store, stream, expected, batch, events.Guard{})
		cancel()
		require.NotErrorIs(l.t, err, events.ErrConflict)
		require.NoError(l.t, l.settle(stream, expected, batch))
		sent = append(sent, batch...)
	}
	RequireEvents(l.t, sent, l.After(l.start))
}

func appendSizeIsCapped(l *Log) {
	require.ErrorIs(l.t, events.Commit(l.ctx, l.Store, l.Stream(0), events.NoStream, nil, events.Guard{}), events.ErrBadAppend)
	var sent []events.Event
	for i, payload := range []events.Payload{
		new(pb.StockReceived), // The most events.
		&pb.StockReserved{Reference: strings.Repeat("\x01", 1000)}, // The most JSON.
	} {
		batch := make([]events.Event, 1+events.MaxAppendBytes/events.SizeBound(events.Event{Payload: payload}))
		for i := range batch {
			batch[i] = events.New(payload, time.Now())
		}
		require.ErrorIs(l.t, events.Commit(l.ctx, l.Store, l.Stream(i), events.NoStream, batch, events.Guard{}), events.ErrBadAppend)
		require.Equal(l.t, events.NoStream, l.Head(l.Stream(i)))
		sent = append(sent, l.Append(l.Stream(i), batch[1:])...)
		RequireEvents(l.t, batch[1:], l.Read(l.Stream(i), 0))
	}
	RequireEvents(l.t, sent, l.After(l.start))
}

func sharedStoreChecksGuard(l *Log) {
	giver, taker := l.Stream(0), l.Stream(1)
	gifts, own := l.Append(giver, Purchases(3)), l.Append(taker, Purchases(1))
	epoch := l.Store.Epochs().State().Current
	broken := map[string]events.Guard{
		"an event past the end":         {Needs: []events.Ref{{Stream: giver, Revision: 3, ID: gifts[2].ID}}},
		"another event at its revision": {Needs: []events.Ref{{Stream: giver, Revision: 1, ID: uuid.New()}}},
		"an event of an empty stream":   {Needs: []events.Ref{{Stream: l.Stream(2), ID: gifts[0].ID}}},
		"another head of its own":       {After: uuid.New()},
	}
	if epoch != (events.Epoch{}) {
		broken["another epoch"] = events.Guard{Epoch: events.Epoch{System: epoch.System, Timeline: epoch.Timeline + 1}}
	}
	if l.Store.Shared() {
		for name, guard := range broken {
			require.ErrorIs(l.t, events.Commit(l.ctx, l.Store, taker, 0, Purchases(1), guard), events.ErrConflict, name)
		}
	}
	sound := events.Guard{Epoch: epoch, After: own[0].ID, Needs: []events.Ref{
		{Stream: giver, Revision: 1, ID: gifts[1].ID}, {Stream: giver, Revision: 2, ID: gifts[2].ID},
	}}
	next := Purchases(1)
	require.NoError(l.t, events.Commit(l.ctx, l.Store, taker, 0, next, sound))
	RequireEvents(l.t, append(own, next...), l.Read(taker, 0))
}

func importKeepsEvents(l *Log) {
	sent := Purchases(4)
	at := func(i, stream int, revision events.Revision) events.Recorded {
		return events.Recorded{Event: sent[i], Stream: l.Stream(stream), Revision: revision}
	}
	_, err := l.Store.Import(l.ctx, l.start, [][]events.Recorded{{at(0, 0, 1)}})
	require.ErrorIs(l.t, err, events.ErrConflict)
	runs := [][]events.Recorded{{at(0, 0, 0), at(1, 0, 1)}, {at(2, 1, 0)}, {at(3, 0, 2)}}
	end, err := l.Store.Import(l.ctx, l.start, runs)
	require.NoError(l.t, err)
	require.Equal(l.t, l.Last(), end)

	purged := events.Recorded{Event: events.New(new(pb.SalePurged), time.Now()), Stream: events.SaleStream(l.sale + "-old"), Revision: 5}
	end, err = l.Store.ImportPurge(l.ctx, end, purged)
	require.NoError(l.t, err)
	require.Equal(l.t, l.Last(), end)
	RequireCopy(l.t, append(slices.Concat(runs...), purged), l.After(l.start))
}
