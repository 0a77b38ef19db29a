package logcopy_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/logcopy"
	"flashsale/events/postgres"
	"flashsale/events/standing"
	"flashsale/events/storetest"
	"flashsale/test/rig/pgrig"
)

func markOf(t *testing.T, log *storetest.Log) standing.Mark {
	t.Helper()
	mark, err := standing.Read(t.Context(), log.Store)
	require.NoError(t, err)
	return mark
}

func sells(t *testing.T, log *storetest.Log) bool {
	mark := markOf(t, log)
	return !mark.Recovering && !mark.Moved()
}

func short(t *testing.T) *storetest.Log {
	log := embedded(t)
	log.Append(log.Stream(0), storetest.Purchases(3))
	return log
}

func move(t *testing.T, source, target events.Store) (logcopy.Result, error) {
	return logcopy.Move(t.Context(), source, target, func(context.Context) (events.Store, error) { return source, nil }, quietly)
}

var errCut = errors.New("the copy is cut short")

// cutting lets so many writes through, of which the last may seem to fail, and fails the rest.
type cutting struct {
	events.Store
	left       *int
	lastIsLost bool
}

func (c cutting) write(do func() error) error {
	if *c.left--; *c.left < 0 {
		return errCut
	}
	if err := do(); err != nil || *c.left > 0 || !c.lastIsLost {
		return err
	}
	return errCut
}

func (c cutting) Import(ctx context.Context, after events.Position, runs [][]events.Recorded) (events.Position, error) {
	err := c.write(func() (err error) {
		after, err = c.Store.Import(ctx, after, runs)
		return err
	})
	return after, err
}

func (c cutting) WriteCheckpoint(ctx context.Context, checkpoint events.Checkpoint) (int64, error) {
	var version int64
	err := c.write(func() (err error) {
		version, err = c.Store.WriteCheckpoint(ctx, checkpoint)
		return err
	})
	return version, err
}

func TestACopyIsABackupWhereverItIsCutShort(t *testing.T) {
	source, purchases := embedded(t), storetest.Purchases(3)
	last := &purchases[2]
	last.Time = last.Time.Add(-24 * time.Hour).Truncate(time.Second)
	purchases[0].Time, purchases[1].Time = last.Time.Add(-time.Hour), last.Time
	source.Append(source.Stream(0), purchases)
	for writes := 1; ; writes++ {
		target, left := embedded(t), writes
		_, err := logcopy.Copy(t.Context(), source.Store, cutting{target.Store, &left, false}, quietly)
		mark := markOf(t, target)
		require.True(t, mark.Recovering)
		require.True(t, sells(t, source))
		if err == nil {
			require.Greater(t, writes, 2)
			require.WithinDuration(t, last.Time, mark.CompleteTo, 0, "the source may be an old snapshot, so only its last event dates it")
			require.NotContains(t, mark.Steps()[0], "has not finished")
			return
		}
		require.ErrorIs(t, err, errCut)
		require.Zero(t, mark.CompleteTo)
		require.Contains(t, mark.Steps()[0], "has not finished")
	}
}

func TestABackupStaysOneWhenItIsCopiedOrMoved(t *testing.T) {
	backup, second, moved := embedded(t), embedded(t), embedded(t)
	_, err := logcopy.Copy(t.Context(), short(t).Store, backup.Store, quietly)
	require.NoError(t, err)
	first := markOf(t, backup)
	_, err = logcopy.Copy(t.Context(), backup.Store, second.Store, quietly)
	require.NoError(t, err)
	require.Equal(t, first, markOf(t, second))

	result, err := move(t, backup.Store, moved.Store)
	require.NoError(t, err)
	require.True(t, result.Recovering)
	require.Equal(t, first.Steps(), markOf(t, moved).Steps())
}

func TestAMoveThatIsCutShortAtAnyWriteLeavesAtMostOneSellerAndCanBeFinished(t *testing.T) {
	for _, lastIsLost := range []bool{false, true} {
		for writes, cut := 1, errCut; cut != nil; writes++ {
			source, target, left := short(t), embedded(t), writes
			_, cut = move(t, cutting{source.Store, &left, lastIsLost}, cutting{target.Store, &left, lastIsLost})
			require.True(t, cut == nil && writes >= 5 || errors.Is(cut, errCut), "after %d writes: %v", writes, cut)
			require.False(t, sells(t, source) && sells(t, target), "after %d writes", writes)

			_, err := move(t, source.Store, target.Store)
			require.NoError(t, err)
			require.True(t, sells(t, target))
			require.ErrorIs(t, standing.Check(t.Context(), source.Store, true), standing.ErrMoved)
			storetest.RequireCopy(t, source.After(start), target.After(start))
		}
	}
}

func TestAMoveHasOneTargetThatSells(t *testing.T) {
	source, abandoned, target, left := short(t), embedded(t), embedded(t), 3
	_, err := move(t, cutting{source.Store, &left, false}, cutting{abandoned.Store, &left, false})
	require.ErrorIs(t, err, errCut)
	_, err = move(t, source.Store, target.Store)
	require.NoError(t, err)

	_, err = move(t, source.Store, abandoned.Store)
	require.ErrorIs(t, err, logcopy.ErrMovedElsewhere)
	require.False(t, sells(t, abandoned))
	_, err = logcopy.Copy(t.Context(), source.Store, target.Store, quietly)
	require.ErrorContains(t, err, "has been moved to this target")
	require.True(t, sells(t, target))

	target.Append(source.Stream(0), storetest.Purchases(1))
	_, err = move(t, target.Store, source.Store)
	require.NoError(t, err, "a log can be moved back")
	require.True(t, sells(t, source))
	require.False(t, sells(t, target))
}

func TestAMoveTakesWhatWasSoldUntilTheSourceStopped(t *testing.T) {
	source, target := short(t), embedded(t)
	_, err := logcopy.Move(t.Context(), source.Store, target.Store, func(context.Context) (events.Store, error) {
		source.Append(source.Stream(1), storetest.Purchases(2))
		return source.Store, nil
	}, quietly)
	require.NoError(t, err)
	storetest.RequireCopy(t, source.After(start), target.After(start))
}

func TestAMistakenTargetStopsNoSale(t *testing.T) {
	source, other := short(t), short(t)
	_, err := move(t, source.Store, other.Store)
	require.ErrorIs(t, err, logcopy.ErrOtherEvents)
	require.True(t, sells(t, source) && sells(t, other))

	database := pgrig.Database(t)
	var twice [2]*storetest.Log
	for i := range twice {
		store, err := postgres.Open(t.Context(), database)
		require.NoError(t, err)
		twice[i] = storetest.On(t, store)
	}
	twice[0].Append(twice[0].Stream(0), storetest.Purchases(1))
	_, err = logcopy.Copy(t.Context(), twice[0].Store, twice[1].Store, quietly)
	require.ErrorIs(t, err, logcopy.ErrSameStore)
	_, err = move(t, twice[0].Store, twice[1].Store)
	require.ErrorIs(t, err, logcopy.ErrSameStore)
	require.True(t, sells(t, twice[0]))
}

func TestABackupOfAMovedLogIsCompleteOnlyUpToTheMove(t *testing.T) {
	source, target, backup, began := short(t), embedded(t), embedded(t), time.Now()
	_, err := move(t, source.Store, target.Store)
	require.NoError(t, err)
	moved := time.Now()
	require.Zero(t, markOf(t, target).CompleteTo)

	_, err = logcopy.Copy(t.Context(), source.Store, backup.Store, quietly)
	require.NoError(t, err)
	require.WithinRange(t, markOf(t, backup).CompleteTo, began, moved)
}

func TestFinishingAMoveDoesNotRevokeALaterMoveOfItsTarget(t *testing.T) {
	for writes, cut := 1, errCut; cut != nil; writes++ {
		first, second, left := short(t), embedded(t), writes
		_, cut = move(t, cutting{first.Store, &left, false}, cutting{second.Store, &left, false})
		if markOf(t, first).HandedOver {
			_, err := move(t, second.Store, embedded(t).Store)
			require.NoError(t, err)
			_, err = move(t, first.Store, second.Store)
			require.NoError(t, err)
			require.True(t, markOf(t, second).Moved(), "after %d writes", writes)
		}
	}
}
