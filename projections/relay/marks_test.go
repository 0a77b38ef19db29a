package relay

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
)

func TestMarksStayFewAndCloseToAnyLoss(t *testing.T) {
	const step, saves = 1000, 5000
	random := rand.New(rand.NewPCG(1, 2))
	var marks []mark
	for end := uint64(step); end <= step*saves; end += step {
		marks = addMark(marks, mark{Position: events.Position{Major: end}.String()})
		require.LessOrEqual(t, len(marks), 12)
		require.Equal(t, end, marks[len(marks)-1].position().Major)

		lost := random.Uint64N(min(end, step<<random.IntN(12)))
		var resumed uint64
		for _, m := range marks {
			if at := m.position().Major; at <= end-lost {
				resumed = at
			}
		}
		require.LessOrEqual(t, end-resumed, 8*(lost+step))
	}
}
