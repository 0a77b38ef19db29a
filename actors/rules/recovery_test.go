package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "flashsale/proto/flashsale/v1"
)

func TestARetakeThatARecoveryCannotServeYetIsNotRuledOut(t *testing.T) {
	s := NewSegment("s", 0, read[pb.Terms](t, `stock:5 segments:1 hold_seconds:60 per_user_limit:1`))
	purchase, later := read[pb.Purchase](t, `user_id:"ann" quantity:1`), noon.Add(time.Hour)
	expired := buy(t, s, noon, purchase).GetReservation().GetId()
	inTheWay := buy(t, s, later, purchase).GetReservation().GetId()

	s.SetRecovery(Recovery{Active: true, StopsHolds: true})
	paid := &pb.Step{ReservationId: expired, Action: pb.Step_paid, Reference: "pay-1", Retake: true}
	require.Equal(t, pb.Refusal_paused, take(t, s, later, paid).GetRefusal().GetCode())

	require.Nil(t, take(t, s, later, &pb.Step{ReservationId: inTheWay, Action: pb.Step_cancel}).GetRefusal())
	require.Equal(t, pb.Reservation_confirmed, take(t, s, later, paid).GetReservation().GetStatus())
}
