package logcopy_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/esdb"
	"flashsale/events/logcopy"
	"flashsale/events/postgres"
	"flashsale/events/sqlite"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig/esdbdouble"
	"flashsale/test/rig/pgrig"
)

var start events.Position

func embedded(t *testing.T) *storetest.Log {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	return storetest.On(t, store)
}

func onPostgres(t *testing.T) *storetest.Log {
	store, err := postgres.Open(t.Context(), pgrig.Database(t))
	require.NoError(t, err)
	return storetest.On(t, store)
}

// altering changes the one run that it is given.
type altering struct {
	events.Store
	alter func(run []events.Recorded) []events.Recorded
}

func (a altering) Import(ctx context.Context, after events.Position, runs [][]events.Recorded) (events.Position, error) {
	return a.Store.Import(ctx, after, [][]events.Recorded{a.alter(runs[0])})
}

func onEventStoreDB(t *testing.T) *storetest.Log {
	store, err := esdb.Open(t.Context(), esdbdouble.Start(t).URL())
	require.NoError(t, err)
	return storetest.On(t, store)
}

// filled has every kind of event, interleaved streams, and a run that is too long for one append.
func filled(t *testing.T) *storetest.Log {
	log := embedded(t)
	log.Append(events.SegmentStream("lamps", 0), storetest.Samples()) // On a sale's stream, they would purge it.
	log.Append(log.Stream(0), []events.Event{storetest.WithUnknownField(), storetest.WithUnknownMember()})
	for i := range 20 {
		log.Append(log.Stream(i%3), storetest.Purchases(1+i))
	}
	for range 6 {
		log.Append(log.Stream(0), storetest.Purchases(800))
	}
	return log
}

func quietly(logcopy.Progress) {}

func TestAnInterruptedCopyResumesAndEqualsItsSource(t *testing.T) {
	source := filled(t)
	all := source.After(start)
	for name, open := range map[string]func(*testing.T) *storetest.Log{"sqlite": embedded, "postgres": onPostgres, "esdb": onEventStoreDB} {
		t.Run(name, func(t *testing.T) {
			target := open(t)
			ctx, interrupt := context.WithCancel(t.Context())
			first, err := logcopy.Copy(ctx, source.Store, target.Store, func(logcopy.Progress) { interrupt() })
			require.ErrorIs(t, err, context.Canceled)
			require.Positive(t, first.Copied)
			require.Less(t, first.Copied, int64(len(all)))
			storetest.RequireCopy(t, all[:first.Copied], target.After(start))

			var last logcopy.Progress
			second, err := logcopy.Copy(t.Context(), source.Store, target.Store, func(p logcopy.Progress) { last = p })
			require.NoError(t, err)
			require.Equal(t, logcopy.Result{Present: first.Copied, Copied: int64(len(all)) - first.Copied}, second)
			require.Equal(t, logcopy.Progress{Phase: logcopy.Checking, Events: second.Copied, Fraction: 1}, last)
			storetest.RequireCopy(t, all, target.After(start))

			// The copy takes resends and new appends as the source would.
			require.NoError(t, events.Commit(t.Context(), target.Store, all[0].Stream, events.NoStream, storetest.Samples(), events.Guard{}))
			target.Append(source.Stream(0), storetest.Purchases(1))
			storetest.RequireOrdered(t, target.After(start))
		})
	}
}

func TestALiveLogIsCopiedAsItWasAtTheStart(t *testing.T) {
	source, target := filled(t), embedded(t)
	before := source.After(start)
	result, err := logcopy.Copy(t.Context(), source.Store, target.Store, func(logcopy.Progress) {
		source.Append(source.Stream(1), storetest.Purchases(2))
	})
	require.NoError(t, err)
	require.Equal(t, logcopy.Result{Copied: int64(len(before)), Outrun: true}, result)
	storetest.RequireCopy(t, before, target.After(start))

	result, err = logcopy.Copy(t.Context(), source.Store, target.Store, quietly)
	require.NoError(t, err)
	require.False(t, result.Outrun)
	storetest.RequireCopy(t, source.After(start), target.After(start))
}

func TestAnEmptyLogIsCopied(t *testing.T) {
	result, err := logcopy.Copy(t.Context(), embedded(t).Store, embedded(t).Store, quietly)
	require.NoError(t, err)
	require.Zero(t, result)
}

func withQuantity(e events.Event, quantity int64) events.Event {
	e.Payload = &pb.StockReserved{Quantity: quantity}
	return e
}

func TestATargetWithOtherEventsIsLeftAlone(t *testing.T) {
	source := embedded(t)
	sent := source.Append(source.Stream(0), storetest.Purchases(3))
	for name, held := range map[string][]events.Event{
		"another log":             storetest.Purchases(1),
		"a copy that has sold":    append(sent[:3:3], storetest.Purchases(1)...),
		"an old copy that sold":   append(sent[:1:1], storetest.Purchases(1)...),
		"a copy that was altered": {withQuantity(sent[0], 9), sent[1]},
	} {
		target := embedded(t)
		target.Append(source.Stream(0), held)
		_, err := logcopy.Copy(t.Context(), source.Store, target.Store, quietly)
		require.ErrorIs(t, err, logcopy.ErrOtherEvents, name)
		storetest.RequireEvents(t, held, target.After(start))
	}
}

func TestAnotherWriterOnTheTargetStopsTheCopy(t *testing.T) {
	source := filled(t)
	for _, target := range []*storetest.Log{embedded(t), onPostgres(t)} {
		result, err := logcopy.Copy(t.Context(), source.Store, target.Store, func(logcopy.Progress) {
			target.Append(target.Stream(0), storetest.Purchases(1))
		})
		require.ErrorContains(t, err, "something else is writing")
		require.Len(t, target.After(start), int(result.Copied)+1)
	}
}

func TestTheCheckFindsAFaultyTarget(t *testing.T) {
	source := embedded(t)
	source.Append(source.Stream(0), storetest.Purchases(3))
	for finding, alter := range map[string]func([]events.Recorded) []events.Recorded{
		"ends before": func(run []events.Recorded) []events.Recorded { return run[:2] },
		"revision 1": func(run []events.Recorded) []events.Recorded {
			run[1].Event = withQuantity(run[1].Event, 9)
			return run
		},
	} {
		_, err := logcopy.Copy(t.Context(), source.Store, altering{embedded(t).Store, alter}, quietly)
		require.ErrorContains(t, err, "check the copy")
		require.ErrorContains(t, err, finding)
	}
}
