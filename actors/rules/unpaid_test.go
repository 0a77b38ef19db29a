package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "flashsale/proto/flashsale/v1"
)

func TestOnlyReservationsThatStayUnpaidCountAgainstAToken(t *testing.T) {
	s, now := NewSegment("s", 0, &pb.Terms{Version: 1, Stock: 1000, Segments: 1, HoldSeconds: 60}), noon
	byToken := func() *pb.Outcome { return buy(t, s, now, &pb.Purchase{UserId: "ann", Quantity: 1, ByBuyer: true}) }
	hold := func() string {
		outcome := byToken()
		require.Nil(t, outcome.GetRefusal())
		return outcome.GetReservation().GetId()
	}
	step := func(id string, action pb.Step_Action) {
		require.Nil(t, take(t, s, now, &pb.Step{ReservationId: id, Action: action, Retake: true}).GetRefusal())
	}
	// Some of each kind end before the buyer's chain is long, and some after.
	for range maxUnpaid - 1 {
		step(hold(), pb.Step_cancel)
		paid := hold()
		step(paid, pb.Step_confirm)
		step(paid, pb.Step_refund)
	}
	late := hold()
	now = now.Add(time.Minute)
	step(late, pb.Step_read)
	require.Equal(t, pb.Refusal_too_many_holds, byToken().GetRefusal().GetCode())

	step(late, pb.Step_confirm)
	step(hold(), pb.Step_cancel)
	require.Equal(t, pb.Refusal_too_many_holds, byToken().GetRefusal().GetCode())
}
