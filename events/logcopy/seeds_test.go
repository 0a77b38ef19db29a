package logcopy_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/logcopy"
	"flashsale/events/storetest"
)

// drawing gives a sale its seed and its first event just before a copy looks for the log's end.
type drawing struct {
	events.Store
	log *storetest.Log
}

func (d drawing) Last(ctx context.Context) (events.Position, error) {
	if d.log.Last().IsZero() {
		if _, err := events.KeepSeed(ctx, d.Store, "Drop_1", []byte("seed")); err != nil {
			return events.Position{}, err
		}
		d.log.Append(events.SaleStream("Drop_1"), storetest.Purchases(1))
	}
	return d.Store.Last(ctx)
}

func TestACopyHasTheSeedOfEachSaleThatItHasWhereverItIsCutShort(t *testing.T) {
	for writes, cut := 1, errCut; cut != nil; writes++ {
		source, target, left := embedded(t), embedded(t), writes
		_, cut = logcopy.Copy(t.Context(), drawing{source.Store, source}, cutting{target.Store, &left, false}, quietly)
		if cut == nil || !target.Last().IsZero() {
			seed, err := events.KeepSeed(t.Context(), target.Store, "Drop_1", nil)
			require.NoError(t, err)
			require.Equal(t, "seed", string(seed), "after %d writes", writes)
		} else {
			require.ErrorIs(t, cut, errCut)
		}
	}
}
