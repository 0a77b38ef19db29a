package domain

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAnItemSetAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set ItemSet
		model, items := map[int]bool{}, rapid.OneOf(rapid.IntRange(0, 200), rapid.IntRange(0, MaxItems-1))
		for _, item := range rapid.SliceOf(items).Draw(t, "items") {
			require.Equal(t, model[item], set.Has(item))
			if model[item] {
				set.Remove(item)
				delete(model, item)
				continue
			}
			var one ItemSet
			one.Add(item)
			before := set
			set, model[item] = set.Union(one), true
			require.False(t, before.Has(item), "a union changes neither set")
		}
		require.Equal(t, slices.Sorted(maps.Keys(model)), slices.Collect(set.All))
		require.Equal(t, len(model) == 0, set.Empty())
	})
}
