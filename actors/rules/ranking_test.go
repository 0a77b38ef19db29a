package rules

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func (l *drawnLine) enterDraw(segment int, user string, weight int32) *pb.Reservation {
	now := noon.Add(-time.Minute)
	decision := l.segments[segment].DecidePurchase(&pb.Purchase{UserId: user, Quantity: 1, Wait: true, Weight: weight}, now, 0)
	l.apply(segment, decision.Event, now)
	return decision.Outcome.GetReservation()
}

func seedNumber(n uint64) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, domain.SeedBytes-8), n)
}

// With 4 units for 200 entrants, the expected ratio is 3.9. Its standard deviation over these seeds is 0.2.
func TestAWeightOfFourWinsAboutFourTimesAsOften(t *testing.T) {
	const entrants, units = 200, 4
	wins := map[int32]float64{}
	for seed := range uint64(600) {
		l := newDrawnLine(t, 2)
		for i := range entrants {
			l.enterDraw(i%2, fmt.Sprint(i), int32(1+i/2%2*3))
		}
		l.draw(seedNumber(seed))
		turns := l.round(units, units).Turns
		require.Len(t, turns, units)
		for _, turn := range turns {
			wins[int32(1+turn.GetOrdinal()%2*3)]++
		}
	}
	require.InDelta(t, 4, wins[4]/wins[1], 0.5, wins)
}

func TestEntriesMayLeaveAndJoinWhileTheDrawIsSorted(t *testing.T) {
	l, seed := newDrawnLine(t, 1), seedNumber(1)
	s := l.segments[0]
	var entries []*pb.Reservation
	for i := range 12 {
		entries = append(entries, l.enterDraw(0, fmt.Sprint(i), int32(1+i)))
	}
	slices.SortFunc(entries, func(a, b *pb.Reservation) int {
		first, second := domain.DrawHash(seed, a.GetUserId(), a.GetWeight()), domain.DrawHash(seed, b.GetUserId(), b.GetWeight())
		return bytes.Compare(first[:], second[:])
	})
	leave := func(i int) {
		take(t, s, noon, &pb.Step{ReservationId: entries[i].GetId(), Action: pb.Step_cancel})
		entries = slices.Delete(entries, i, i+1)
	}
	l.draw(seed)
	leave(1)
	ranking := s.BeginRanking()
	leave(0)
	entries = append(entries, &pb.Reservation{Id: l.join(0, "late", 1, noon)})
	ranking.Sort(func() {})
	require.EqualValues(t, 11, s.Unranked())
	s.TakeRanking(ranking)
	require.Zero(t, s.Unranked())
	leave(4)

	turns := l.round(20, 20).Turns
	require.Len(t, turns, len(entries))
	for i, turn := range turns {
		require.Equal(t, entries[i].GetId(), s.idOf(uint32(turn.GetOrdinal())).String())
	}
}

func TestAWaitingListClosesOldestFirst(t *testing.T) {
	l := newDrawnLine(t, 1)
	s := l.segments[0]
	var waiting, closed []string
	for i := range 20 {
		if id := l.enterDraw(0, fmt.Sprint(i), 1).GetId(); i%3 == 1 {
			take(t, s, noon, &pb.Step{ReservationId: id, Action: pb.Step_cancel})
		} else {
			waiting = append(waiting, id)
		}
	}
	l.draw(seedNumber(1))
	s.Rank()
	s.terms.Ended = true
	for left := s.DecideUnserved(noon); left != nil; left = s.DecideUnserved(noon) {
		l.apply(0, left, noon)
		closed = append(closed, left.GetReservationId())
	}
	require.Equal(t, waiting, closed)
}
