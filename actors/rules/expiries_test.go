package rules

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	pb "flashsale/proto/flashsale/v1"
)

func TestExpiriesAgreeWithAScanOfTheBook(t *testing.T) {
	for seed := range uint64(200) {
		random, b, x := rand.New(rand.NewPCG(seed, 0)), newBook(), expiries{}
		for now := int64(100); now < 300; now++ {
			end := now + []int64{20, 20, 20, 5, 60}[random.IntN(5)]
			if b.count == 0 || random.IntN(3) == 0 {
				x.add(&b, b.add(entry{expiresAt: end, status: uint8(pb.Reservation_held)}, "ann", "", "", nil))
				continue
			}
			ordinal, renewed := random.Uint32N(b.count), random.IntN(4) == 0
			if e := b.at(ordinal); renewed {
				e.status, e.expiresAt = uint8(pb.Reservation_held), end
			} else {
				e.status = uint8(pb.Reservation_confirmed)
			}
			x.update(&b, ordinal, renewed)

			earliest, due := int64(math.MaxInt64), 0
			for ordinal := range b.count {
				if e := b.at(ordinal); e.is(pb.Reservation_held) {
					if earliest = min(earliest, e.expiresAt); e.expiresAt <= now {
						due++
					}
				}
			}
			next, found := x.earliest(&b)
			require.Equal(t, earliest != math.MaxInt64, found, "seed %d", seed)
			if found {
				require.Equal(t, earliest, next.at, "seed %d", seed)
				require.Equal(t, earliest, b.at(next.item).expiresAt, "seed %d", seed)
				require.True(t, b.at(next.item).is(pb.Reservation_held), "seed %d", seed)
			}
			require.Equal(t, due > 0, x.exceed(&b, max(due-1, 0), now), "seed %d", seed)
		}
	}
}
