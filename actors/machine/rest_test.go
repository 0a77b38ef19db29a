package machine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestARestEndsAtALullOrAtItsLimit(t *testing.T) {
	at := func(ms int) time.Time { return time.UnixMilli(int64(ms)) }
	for lastEvent, wantEnd := range map[int]int{0: 12, 4: 16, 5: 8, 10: 13, 99: 20} {
		r, now := newRest(at(0), 3*time.Millisecond, 5, 20*time.Millisecond), 0
		for r.lasts(at(now), min(now, lastEvent)) {
			now++
		}
		require.Equal(t, wantEnd, now, "with an event each millisecond until %d", lastEvent)
	}
}
