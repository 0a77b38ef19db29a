package events_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
)

func TestOnlyAReplacedEpochEnds(t *testing.T) {
	var epochs events.Epochs
	meet := func(system uint64, timeline int64) error {
		return epochs.Meet(events.Epoch{System: system, Timeline: timeline})
	}
	for _, timeline := range []int64{1, 0, 1, 3, 0, 3} {
		require.NoError(t, meet(7, timeline), "a timeline may be hidden and shown again")
	}
	require.ErrorIs(t, meet(7, 2), events.ErrEpochEnded)

	require.NoError(t, meet(8, 0))
	require.ErrorIs(t, meet(7, 3), events.ErrEpochEnded)
	require.NoError(t, meet(9, 1))
	require.ErrorIs(t, meet(8, 0), events.ErrEpochEnded)
}
