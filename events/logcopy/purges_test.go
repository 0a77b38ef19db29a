package logcopy_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/esdb"
	"flashsale/events/logcopy"
	"flashsale/events/storetest"
	"flashsale/test/rig/esdbdouble"
)

func TestACopyHasOnlyThePurgeOfAPurgedSale(t *testing.T) {
	for name, open := range map[string]func(*testing.T) (*storetest.Log, func()){
		"sqlite":   func(t *testing.T) (*storetest.Log, func()) { return embedded(t), func() {} },
		"postgres": func(t *testing.T) (*storetest.Log, func()) { return onPostgres(t), func() {} },
		"esdb": func(t *testing.T) (*storetest.Log, func()) {
			double := esdbdouble.Start(t)
			store, err := esdb.Open(t.Context(), double.URL())
			require.NoError(t, err)
			return storetest.On(t, store), double.Scavenge
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, onward := embedded(t), embedded(t)
			target, scavenge := open(t)
			copyTo := func(from, to *storetest.Log) {
				_, err := logcopy.Copy(t.Context(), from.Store, to.Store, quietly)
				require.NoError(t, err)
			}
			sellIn := func(sale string) {
				source.Append(events.SaleStream(sale), storetest.Samples()[:3])
				source.Append(events.SegmentStream(sale, 1), storetest.Purchases(2))
				source.Append(source.Stream(0), storetest.Purchases(1))
			}
			sellIn("copied")
			copyTo(source, target)
			copyTo(target, onward)
			for _, sale := range []string{"copied", "removed", "half"} {
				sellIn(sale)
			}
			for range 256 { // With so many appends, one step takes only the sale's own stream.
				source.Append(events.SegmentStream("half", 0), storetest.Purchases(1))
			}
			purges := []events.Purge{source.Purge("copied", 2), source.Purge("removed", 2), source.Purge("half", 2)}
			source.Remove(purges[0])
			source.Remove(purges[1])
			source.RemoveSome(purges[2])
			for _, name := range []string{"agenda", "agenda-1-0", "hook"} {
				_, err := source.Store.WriteCheckpoint(t.Context(), events.Checkpoint{Name: name, Value: []byte("v")})
				require.NoError(t, err)
			}
			want := storetest.Surviving(source.After(start), purges...)
			for range 2 {
				copyTo(source, target)
				copyTo(target, onward)
				scavenge()
				storetest.RequireCopy(t, want, target.After(start))
				storetest.RequireCopy(t, want, onward.After(start))
			}
			require.Len(t, target.Read(events.SaleStream("removed"), 0), 1)
			names, err := onward.Store.CheckpointNames(t.Context(), "")
			require.NoError(t, err)
			require.Equal(t, []string{"hook", "standing"}, names)
		})
	}
}

func TestAPurgedSaleIsCopiedWholeWhileItsRemovalWaits(t *testing.T) {
	source, target := embedded(t), embedded(t)
	source.Create("unheard", 1)
	source.Append(events.SegmentStream("unheard", 0), storetest.Purchases(2))
	purge := source.Purge("unheard", 1)
	for _, left := range []int{4, 1} {
		_, err := logcopy.Copy(t.Context(), source.Store, target.Store, quietly)
		require.NoError(t, err)
		require.Len(t, target.After(start), left)
		source.Remove(purge)
	}
}

func TestASaleThatIsPurgedDuringACopyIsPurgedInIt(t *testing.T) {
	for name, interrupts := range map[string]bool{"in one run": false, "resumed": true} {
		t.Run(name, func(t *testing.T) {
			source, target := embedded(t), embedded(t)
			source.Append(source.Stream(0), storetest.Purchases(1))
			for range 12 {
				source.Append(events.SegmentStream("begun", 0), storetest.Purchases(800))
			}
			source.Append(events.SegmentStream("unseen", 0), storetest.Purchases(1))
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			var purges []events.Purge
			_, err := logcopy.Copy(ctx, source.Store, target.Store, func(logcopy.Progress) {
				if purges == nil {
					purges = []events.Purge{source.Purge("begun", 1), source.Purge("unseen", 1)}
					source.Remove(purges[0])
					source.Remove(purges[1])
				}
				if interrupts {
					interrupt()
				}
			})
			if interrupts {
				require.ErrorIs(t, err, context.Canceled)
				_, err = logcopy.Copy(t.Context(), source.Store, target.Store, quietly)
			}
			require.NoError(t, err)
			require.Len(t, source.After(start), 3)
			storetest.RequireCopy(t, source.After(start), target.After(start))
		})
	}
}

func TestAnotherLogsSaleOfTheSameNameIsNotPurged(t *testing.T) {
	source, target := embedded(t), embedded(t)
	source.Create("a", 1)
	source.Remove(source.Purge("a", 1))
	sent := target.Append(events.SegmentStream("a", 0), storetest.Purchases(2))
	_, err := logcopy.Copy(t.Context(), source.Store, target.Store, quietly)
	require.ErrorIs(t, err, logcopy.ErrOtherEvents)
	storetest.RequireEvents(t, sent, target.After(start))
}
