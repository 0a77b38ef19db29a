// Package storetest checks that a store keeps the contract of events.Store.
package storetest

import (
	"testing"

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
		{"similar names are different streams", similarNamesDiffer},
		{"every event type comes back", everyTypeComesBack},
		{"odd text comes back", oddTextComesBack},
		{"unknown members are kept", unknownMembersAreKept},
		{"a stream is read from any revision", streamIsReadFromAnyRevision},
		{"a long log is read whole", longLogIsReadWhole},
		{"a visitor's error ends the read", visitorErrorEndsRead},
		{"a visitor may call the store", visitorMayCallStore},
		{"following resumes after any event", followResumesAnywhere},
		{"followers agree on one order", followersAgreeOnOneOrder},
		{"a blocked follower delays nobody and misses nothing", blockedFollowerMissesNothing},
		{"foreign positions are refused", foreignPositionsAreRefused},
		{"following ends with its context", followEndsWithContext},
		{"a checkpoint is replaced only at its version", checkpointsAreSwapped},
		{"checkpoints have one first writer, and are no events", checkpointsAreNoEvents},
		{"a purge leaves only its own event, and every position", purgeLeavesOnlyItsEvent},
		{"only a purge that is in the log removes events", onlyALoggedPurgeRemoves},
		{"a segment's late event takes a second purge", lateEventNeedsASecondPurge},
		{"two removals at once end a read of their stream", purgeEndsAReadAndTakesRivals},
		{"closing ends followers and calls", closeEndsEverything},
	} {
		t.Run(check.name, func(t *testing.T) { check.run(On(t, open(t))) })
	}
}
