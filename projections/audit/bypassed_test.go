package audit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/projections/audit"
	pb "flashsale/proto/flashsale/v1"
)

func TestAVerdictCountsWhatWasSoldOutsideTheDrawAndDidNotComeBack(t *testing.T) {
	s := newLineScript(withDraw, func(terms *pb.Terms) { terms.Stock, terms.EarlyStartsAt = 8, timestamppb.New(noon) })
	expires := timestamppb.New(s.now.Add(time.Minute))
	s.log(0, &pb.StockReserved{ReservationId: id(0, 0), UserId: "friend", Quantity: 3, Confirmed: true, Recovery: new(true)})
	s.log(1, &pb.StockReserved{ReservationId: id(1, 0), UserId: "ann", Quantity: 1, Early: true, ExpiresAt: expires})
	s.log(1, &pb.ReservationChanged{ReservationId: id(1, 0), UserId: "ann", Quantity: 2, PreviousQuantity: 1})
	s.log(1, &pb.StockReserved{ReservationId: id(1, 1), UserId: "bob", Quantity: 1, Early: true, ExpiresAt: expires})
	s.log(1, &pb.ReservationReleased{ReservationId: id(1, 1), UserId: "bob", Quantity: 1, Reason: pb.ReservationReleased_cancelled})

	verifier := audit.NewVerifier("a")
	for _, e := range s.logged {
		verifier.Apply(e)
	}
	verdict, err := verifier.Verdict()
	require.NoError(t, err)
	require.Empty(t, verdict.Findings)
	require.Equal(t, audit.Bypassed{SoldInRecovery: 3, SoldEarly: 2}, verdict.Items[0].Bypassed)
	requireSameFromProof(t, s.logged, verdict)
}
