package rules

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheIndexTellsEqualHashesApartAsItGrows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	hashes := []uint64{0, 0, 1<<64 - 1, 1<<64 - 1}
	for range 2000 {
		hashes = append(hashes, random.Uint64(), hashes[random.IntN(len(hashes))])
	}
	var ix index
	find := func(want int) (uint32, bool) {
		return ix.find(hashes[want], func(ordinal uint32) bool { return int(ordinal) == want })
	}
	for ordinal, hash := range hashes {
		_, found := find(ordinal)
		require.False(t, found)
		ix.add(hash, uint32(ordinal))
	}
	for want := range hashes {
		ordinal, found := find(want)
		require.True(t, found)
		require.EqualValues(t, want, ordinal)
	}
}
