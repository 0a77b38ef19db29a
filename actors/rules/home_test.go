package rules

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/internal/domain"
)

// These values are the stored format. If one changes, buyers lose their keys and limits.
func TestTheRoutingHashIsPinned(t *testing.T) {
	for user, want := range map[string]uint64{
		"42":            0x810b196a56ee3cec,
		"alice":         0x3507d047a67c08f4,
		"bob":           0xf6493629e5654ae0,
		"买家":            0x8b8391eab5b4055e,
		"buyer-1000000": 0x39d03585b8d7284d,
	} {
		assert.Equal(t, want, domain.BuyerHash(user), user)
		assert.Equal(t, int(want%10), HomeSegment(user, 10), user)
	}
}

func TestConsecutiveBuyersSpreadEvenly(t *testing.T) {
	for _, segments := range []int{2, 10, 64, 256} {
		counts := make([]int, segments)
		for i := range 1000 * segments {
			counts[HomeSegment(fmt.Sprint(i), segments)]++
		}
		for _, count := range counts {
			require.InDelta(t, 1000, count, 150)
		}
	}
}

func TestTheReservationIDIsPinned(t *testing.T) {
	id := domain.ReservationID{Sale: "drop-1", Segment: 255, Ordinal: 258, Nonce: 0xfedcba9876543210}
	require.Equal(t, "drop-1.ff00000102fedcba9876543210", id.String())
}

func FuzzParseReservationID(f *testing.F) {
	for _, text := range []string{"drop-1.ff00000102fedcba9876543210", "drop-1.FF00000102fedcba9876543210", "", ".", "a.b.c", "é.ff00000102fedcba9876543210"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if id, ok := domain.ParseReservationID(text); ok {
			require.Equal(t, text, id.String(), "one reservation must have one id")
		}
	})
}
