package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func FuzzARestoredAgendaSurvivesAnotherCheckpoint(f *testing.F) {
	seed, err := proto.Marshal(&pb.AgendaCheckpoint{
		Version: agendaVersion, Position: events.Position{}.String(),
		Holds:  []*pb.AgendaCheckpoint_Holds{{Sale: "s", Segment: 1, TickGaps: []int64{5, 1}, Counts: []int64{2, 1}}},
		Pushes: []*pb.AgendaCheckpoint_Push{{Sale: "s", Version: 2, Awaited: 3, DeadlineUs: 9}},
		Purges: []*pb.AgendaCheckpoint_Purge{{Sale: "old", Revision: 4, Segments: 2, Position: events.Position{}.String()}},
		Lines: []*pb.AgendaCheckpoint_Lines{{
			Sale: "s", Terms: &pb.Terms{HasLine: true, Segments: 2}, CountedFrom: events.Position{Major: 3}.String(), Remaining: map[string]int64{"9": 1},
			Waiting: []*pb.AgendaCheckpoint_Entries{{Item: "9", Quantity: 1, Count: 2}}, BySegment: map[int32]int64{0: 2},
		}},
	})
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, value []byte) {
		var stored pb.AgendaCheckpoint
		if proto.Unmarshal(value, &stored) != nil {
			return
		}
		agenda, at, err := RestoreAgenda(&stored)
		if err != nil {
			return
		}
		now := time.Unix(1e9, 0)
		again, sameAt, err := RestoreAgenda(agenda.Checkpoint(at, now))
		require.NoError(t, err)
		require.Equal(t, at, sameAt)
		require.ElementsMatch(t, agenda.Purges(), again.Purges())
		require.Subset(t, agenda.Overdue(now), again.Overdue(now))
	})
}
