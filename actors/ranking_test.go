package actors

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Each segment has too many entries to rank them within a turn.
func TestALargeDrawIsServedByWeight(t *testing.T) {
	const stock, entrants = 50, 3000
	e := start(t, Config{Store: openStore(t)})
	create(t, e, &pb.Terms{
		Stock: stock, Segments: 2, HoldSeconds: 3600, DrawOpensAt: timestamppb.Now(), StartsAt: timestamppb.New(time.Now().Add(time.Hour)),
	})
	var purchases []*pb.Purchase
	for i := range entrants {
		purchases = append(purchases, &pb.Purchase{UserId: fmt.Sprint(i), Quantity: 1, Wait: true, Weight: int32(1 + i%domain.MaxWeight)})
	}
	entries, err := e.Purchase("s", purchases)
	require.NoError(t, err)
	_, err = e.ChangeTerms("s", &pb.TermsPatch{StartsAt: &pb.TermsPatch_Time{Time: timestamppb.Now()}})
	require.NoError(t, err)
	var seed []byte
	await(t, "the draw", func() bool {
		sale, err := e.Sale("s")
		require.NoError(t, err)
		seed = sale.GetTerms().GetSeed()
		return seed != nil
	})

	ranks := map[*pb.Outcome][]byte{}
	for i, p := range purchases {
		ranks[entries[i]] = domain.DrawRank(domain.DrawHash(seed, p.GetUserId(), p.GetWeight()))
	}
	slices.SortFunc(entries, func(a, b *pb.Outcome) int { return bytes.Compare(ranks[a], ranks[b]) })
	for _, winner := range entries[:stock] {
		awaitStatus(t, e, winner.GetReservation(), pb.Reservation_held)
	}
}

func TestEntrantsKeepTheirOrderAfterTheClockHasSteppedBack(t *testing.T) {
	store := openStore(t)
	first, err := Start(t.Context(), Config{Store: store})
	require.NoError(t, err)
	create(t, first, &pb.Terms{Segments: 4, HoldSeconds: 3600, WaitingList: true})
	require.NoError(t, first.Close())
	// The clock was an hour further when this buyer joined.
	then, id := time.Now().Add(time.Hour), domain.ReservationID{Sale: "s", Segment: 2}.String()
	joined := events.New(&pb.LineJoined{ReservationId: id, UserId: "first", Quantity: 1, QueuedAt: timestamppb.New(then)}, then)
	require.NoError(t, events.Commit(t.Context(), store, events.SegmentStream("s", 2), events.NoStream, []events.Event{joined}, events.Guard{}))

	e := start(t, Config{Store: store})
	entries := []*pb.Reservation{{Id: id}}
	for i := range 12 {
		entries = append(entries, wish(t, e, fmt.Sprint(i), 1))
	}
	for _, next := range entries {
		_, _, err := e.Adjust("s", &pb.Adjustment{Delta: 1})
		require.NoError(t, err)
		awaitStatus(t, e, next, pb.Reservation_held)
	}
}
