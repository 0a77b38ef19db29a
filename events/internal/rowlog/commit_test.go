package rowlog_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
	"flashsale/events/storetest"
)

const commitTime = time.Millisecond

// slowTable takes every append, in commitTime of the test's own clock.
type slowTable struct {
	rowlog.Table
	groups []int
	// stuckFor is added to the first commit.
	stuckFor time.Duration
}

func (s *slowTable) Write(_ context.Context, group []*rowlog.Append, _ *events.Position) (events.Position, error) {
	time.Sleep(commitTime + s.stuckFor)
	s.stuckFor = 0
	s.groups = append(s.groups, len(group))
	for _, a := range group {
		a.Written = true
	}
	return events.Position{}, nil
}

func (*slowTable) Close() error { return nil }

func TestNoAppendWaitsForAnythingButItsCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := rowlog.New(new(slowTable), rowlog.Options{})
		defer log.Close()
		for _, size := range []int{1, 1, 100, 1, 100} {
			began := time.Now()
			require.NoError(t, events.Commit(t.Context(), log, events.SaleStream("s"), events.NoStream, storetest.Purchases(size), events.Guard{}))
			require.Equal(t, commitTime, time.Since(began))
		}
	})
}

func TestAStuckCommitLeavesNoAppendUnansweredAndAnswersNoneTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := &slowTable{stuckFor: time.Minute}
		log := rowlog.New(table, rowlog.Options{})
		defer log.Close()
		answers := make(chan error, 10)
		submit := func() {
			log.Submit([]events.Append{{
				Stream: events.SaleStream("s"), Expected: events.NoStream, Events: storetest.Purchases(1), Done: func(err error) { answers <- err },
			}})
		}
		for range 3 {
			began := time.Now()
			submit()
			require.ErrorIs(t, <-answers, context.DeadlineExceeded)
			require.Equal(t, events.AppendTimeout, time.Since(began))
		}
		time.Sleep(time.Minute)
		require.Empty(t, answers)
		submit()
		require.NoError(t, <-answers)
		require.Equal(t, []int{1, 1}, table.groups)
	})
}

func TestAppendsThatArriveDuringACommitShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := new(slowTable)
		log := rowlog.New(table, rowlog.Options{})
		defer log.Close()
		var appending sync.WaitGroup
		for i := range 11 {
			appending.Go(func() {
				assert.NoError(t, events.Commit(t.Context(), log, events.SegmentStream("s", i), events.NoStream, storetest.Purchases(1), events.Guard{}))
			})
			synctest.Wait()
		}
		appending.Wait()
		require.Equal(t, []int{1, 10}, table.groups)
	})
}
