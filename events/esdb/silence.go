package esdb

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"flashsale/events"
	"flashsale/internal/wait"
)

const (
	silenceCheck = time.Second
	// maxSilentChecks is how many checks in a row may find a silent subscription behind the leader.
	maxSilentChecks = 2
)

var errLeftBehind = errors.New("it is silent although the leader has newer events")

// watchSilence returns once a subscription has stopped bringing what the leader has. A server checks that it leads
// only as a subscription begins, and one that is deposed and cut off keeps it open with nothing to send.
//
// While the subscription waits for a message, waiting is its position, in a new pointer for each wait.
func (s *Store) watchSilence(ctx context.Context, waiting *atomic.Pointer[events.Position]) error {
	var previous *events.Position
	for behind := 0; ; {
		if !wait.For(ctx, silenceCheck) {
			return context.Cause(ctx)
		}
		switch at := waiting.Load(); {
		case at == nil || at != previous:
			previous, behind = at, 0
		case behind == maxSilentChecks:
			return errLeftBehind
		default:
			if last, err := s.Last(ctx); err == nil && last != *at && !s.scavenged(*at, last) {
				behind++
			}
		}
	}
}

// scavenged reports whether the log ends before an event because a tombstone has let a scavenge remove it.
func (s *Store) scavenged(event, last events.Position) bool {
	_, tombstoned := s.tombstones.Load(event)
	return tombstoned && last.Compare(event) < 0
}
