package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

func TestTheKeyOfAWholeRefundIsKept(t *testing.T) {
	s := NewSegment("s", 0, &pb.Terms{Stock: 2, Segments: 1})
	id := buy(t, s, noon, &pb.Purchase{UserId: "a", Quantity: 2, Confirm: true}).GetReservation().GetId()
	refund := func(step *pb.Step) pb.Refusal_Code {
		step.ReservationId, step.Action, step.IdempotencyKey = id, pb.Step_refund, "k"
		return take(t, s, noon, step).GetRefusal().GetCode()
	}
	require.Zero(t, refund(&pb.Step{}))
	require.Zero(t, refund(&pb.Step{}))
	require.Equal(t, pb.Refusal_idempotency_key_reused, refund(&pb.Step{NoRestock: true}))
	require.Equal(t, pb.Refusal_idempotency_key_reused, refund(&pb.Step{Quantity: 1}))
}

func TestASaleIsCreatedAgainWithItsDefaultsSpeltOut(t *testing.T) {
	s := NewSale("s")
	created, _ := s.DecideCreate(&pb.Terms{Stock: 1, Segments: 1, HoldSeconds: 300}, noon)
	require.NoError(t, s.Evolve(events.New(created, noon)))
	again, refusal := s.DecideCreate(&pb.Terms{Stock: 1, Segments: 1, HoldSeconds: 300, MaxHoldSeconds: 900, LineHoldSeconds: 300}, noon)
	require.Nil(t, again)
	require.Nil(t, refusal)
}

func TestSegmentsAreNotSentTheCatalogueAndEarlyAccessEndsWithTheStart(t *testing.T) {
	s := NewSale("s")
	created, _ := s.DecideCreate(&pb.Terms{
		Segments: 1, Items: []*pb.Item{{Id: "9", Name: "Runner", Metadata: map[string]string{"sku": "R"}}},
		EarlyStartsAt: timestamppb.New(noon), StartsAt: timestamppb.New(noon.Add(time.Hour)),
	}, noon)
	require.NoError(t, s.Evolve(events.New(created, noon)))
	require.Empty(t, s.Adoption().GetTerms().GetItems())
	changed, _ := s.DecidePatch(&pb.TermsPatch{StartsAt: new(pb.TermsPatch_Time)}, noon)
	require.Nil(t, changed.GetTerms().GetEarlyStartsAt())
	require.Equal(t, "Runner", changed.GetTerms().GetItems()[0].GetName())
}
