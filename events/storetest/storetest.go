// Package storetest checks that a store keeps the contract of events.Store.
package storetest

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
)

// Run runs the whole suite. Open returns a store, which the suite closes. The log need not be empty: every check
// uses streams of its own, and leaves nothing that a later reader would refuse. Nothing else may write to it meanwhile.
func Run(t *testing.T, open func(*testing.T) events.Store) {
	for _, check := range []struct {
		name string
		run  func(*Log)
	}{
		{"an unknown stream is empty", unknownStreamIsEmpty},
		{"appends number a stream from zero", appendsNumberAStream},
		{"a wrong revision conflicts", wrongRevisionConflicts},
		{"one of many racing writers wins", oneRacingWriterWins},
		{"a conflict fails no other append", conflictFailsNoOtherAppend},
		{"an identical resend succeeds", identicalResendSucceeds},
		{"a changed resend conflicts", changedResendConflicts},
		{"a resend settles an abandoned append", resendSettlesAbandonedAppend},
		{"the size of an append is capped", appendSizeIsCapped},
		{"a shared store checks the guard", sharedStoreChecksGuard},
		{"an import keeps events and their order", importKeepsEvents},
		{"similar names are different streams", similarNamesDiffer},
		{"every event type comes back", everyTypeComesBack},
		{"odd text comes back", oddTextComesBack},
		{"unknown members are kept", unknownMembersAreKept},
		{"a stream is read from any revision", streamIsReadFromAnyRevision},
		{"a long log is read whole", longLogIsReadWhole},
		{"leaving a loop releases the read", leavingALoopReleasesTheRead},
		{"a loop's body may call the store", loopMayCallStore},
		{"following resumes after any event", followResumesAnywhere},
		{"followers agree on one order", followersAgreeOnOneOrder},
		{"a blocked follower delays nobody and misses nothing", blockedFollowerMissesNothing},
		{"foreign positions are refused", foreignPositionsAreRefused},
		{"following ends with its context", followEndsWithContext},
		{"a checkpoint is replaced only at its version", checkpointsAreSwapped},
		{"checkpoints have one first writer, and are no events", checkpointsAreNoEvents},
		{"all who race to store a sale's seed get the same one", aSaleHasOneSeed},
		{"a purge leaves only its own event, and every position", purgeLeavesOnlyItsEvent},
		{"only a purge that is in the log removes events", onlyALoggedPurgeRemoves},
		{"a segment's late event takes a second purge", lateEventNeedsASecondPurge},
		{"small sales share the steps of their removal, and one's fault is its own", smallSalesShareSteps},
		{"two removals at once end a read of their stream", purgeEndsAReadAndTakesRivals},
		{"closing ends followers and calls", closeEndsEverything},
	} {
		t.Run(check.name, func(t *testing.T) { check.run(On(t, open(t))) })
	}
}

const benchmarkStreams = 10

// Benchmark measures a store as a node uses it. An operation is one event. Open returns an empty store.
func Benchmark(b *testing.B, open func(*testing.B) events.Store) {
	for _, load := range []struct {
		name          string
		streams, size int
	}{{"lone buyer", 1, 1}, {"small appends", benchmarkStreams, 32}, {"batches", benchmarkStreams, 400}} {
		b.Run(load.name, func(b *testing.B) {
			store := open(b)
			var followers sync.WaitGroup
			for range 3 {
				followers.Go(func() { _ = Drain(store.Follow(context.Background(), events.Position{}), func() {}) }) // Close ends it.
			}
			b.ResetTimer()
			fill(b, store, load.streams, load.size)
			b.StopTimer()
			require.NoError(b, store.Close())
			followers.Wait()
		})
	}
	b.Run("restart", func(b *testing.B) {
		store := open(b)
		defer store.Close()
		fill(b, store, benchmarkStreams, 8)
		b.ResetTimer()
		require.NoError(b, errors.Join(together(benchmarkStreams, func(i int) error {
			return Drain(store.ReadStream(b.Context(), events.SegmentStream("bench", i), 0), func() {})
		})...))
		b.StopTimer()
	})
}

func fill(b *testing.B, store events.Store, streams, size int) {
	require.NoError(b, errors.Join(together(streams, func(i int) error {
		batch := Purchases(size)
		for sent := 0; sent*streams < b.N; sent += size {
			for j, e := range batch {
				batch[j] = events.New(e.Payload, e.Time)
			}
			if err := events.Commit(b.Context(), store, events.SegmentStream("bench", i), events.Revision(sent-1), batch, events.Guard{}); err != nil {
				return err
			}
		}
		return nil
	})...))
}
