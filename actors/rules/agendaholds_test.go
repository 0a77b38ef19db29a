package rules

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

type agendaHold struct {
	segment events.Stream
	end     time.Time
}

func (h agendaHold) begun() *events.Recorded {
	return &events.Recorded{Stream: h.segment, Event: events.Event{Payload: &pb.StockReserved{Quantity: 1, ExpiresAt: timestamppb.New(h.end)}}}
}

func (h agendaHold) paid() *events.Recorded {
	return &events.Recorded{Stream: h.segment, Event: events.Event{Payload: &pb.ReservationConfirmed{Quantity: 1, ExpiresAt: timestamppb.New(h.end)}}}
}

func TestTheAgendaListsExactlyTheSegmentsWithAHoldThatHasEnded(t *testing.T) {
	random, a, now := rand.New(rand.NewPCG(1, 2)), NewAgenda(), time.Unix(1000, 0)
	var open []agendaHold
	listed := 0
	for step := range 20_000 {
		segment := events.SegmentStream(fmt.Sprint("s", random.IntN(3)), random.IntN(3))
		switch choice := random.IntN(200); {
		case choice < 80:
			open = append(open, agendaHold{segment, now.Add(time.Duration(random.IntN(8000)-1000) * time.Millisecond)})
			a.Evolve(open[len(open)-1].begun())
		case choice < 160 && len(open) > 0:
			i := random.IntN(len(open))
			a.Evolve(open[i].paid())
			open = slices.Delete(open, i, i+1)
		case choice == 160:
			a.Evolve(&events.Recorded{Stream: events.SaleStream(segment.Sale), Event: events.Event{Payload: new(pb.SalePurged)}})
			open = slices.DeleteFunc(open, func(h agendaHold) bool { return h.segment.Sale == segment.Sale })
		case choice == 161:
			var err error
			a, _, err = RestoreAgenda(a.Checkpoint(events.Position{}, now))
			require.NoError(t, err)
		default:
			now = now.Add(time.Duration(random.IntN(500)) * time.Millisecond)
			var want []events.Stream
			for _, h := range open {
				if h.end.UnixMilli()/400 < now.UnixMilli()/400 && !slices.Contains(want, h.segment) {
					want = append(want, h.segment)
				}
			}
			require.ElementsMatch(t, want, a.Overdue(now), "step %d", step)
			listed += len(want)
		}
	}
	require.Greater(t, listed, 1000)
}

func TestTheAgendaKeepsFewSegmentsWhoseHoldsHaveGone(t *testing.T) {
	a, end := NewAgenda(), time.Unix(1000, 0)
	a.Evolve(agendaHold{events.SegmentStream("open", 0), end}.begun())
	for sale := range maxUncounted + 100 {
		hold := agendaHold{events.SegmentStream(fmt.Sprint("s", sale), 0), end}
		a.Evolve(hold.begun())
		a.Evolve(hold.paid())
	}
	require.Less(t, len(a.holds.segments), spareChecks+10)
	require.Less(t, len(a.holds.uncounted), maxUncounted)
	require.Equal(t, []events.Stream{events.SegmentStream("open", 0)}, a.Overdue(end.Add(time.Second)))
	require.Len(t, a.holds.segments, 1)
}

func TestAHoldThatIsPaidForCostsTheAgendaNoAllocation(t *testing.T) {
	a := NewAgenda()
	var log []*events.Recorded
	for sale := range 1000 {
		hold := agendaHold{events.SegmentStream(fmt.Sprint("s", sale), sale%10), time.Unix(int64(1000+sale), 0)}
		log = append(log, hold.begun(), hold.paid())
	}
	require.Zero(t, testing.AllocsPerRun(3, func() {
		for i := range 2 * maxUncounted {
			a.Evolve(log[i%len(log)])
		}
	}))
}

func TestACheckpointAllocatesNothingForEachSegment(t *testing.T) {
	const segments = 5000
	a := NewAgenda()
	for i := range 4 * segments {
		a.Evolve(agendaHold{events.SegmentStream(fmt.Sprint("s", i%segments/10), i%10), time.Unix(int64(1000+i), 0)}.begun())
	}
	require.Less(t, testing.AllocsPerRun(3, func() { a.Checkpoint(events.Position{}, time.Time{}) }), 20.0)
}
