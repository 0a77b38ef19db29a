package payments

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/actors/rules"
	pb "flashsale/proto/flashsale/v1"
)

func TestAPaymentAsJavaAndDotNetWriteIt(t *testing.T) {
	for _, payload := range []string{
		`{"reservationId":"r","outcome":"PAID","reference":"a+1"}`,
		`{"ReservationId":"r","Outcome":"Paid","Reference":"a\u002B1"}`,
		`{"reservation_id":"r","outcome":"PAID","reference":"a+1","reservationId":"other"}`,
	} {
		p, refusal := parsePayment([]byte(payload))
		require.Nil(t, refusal, payload)
		require.Equal(t, payment{reservationID: "r", outcome: paid, reference: "a+1"}, p, payload)
	}
	_, refusal := parsePayment([]byte(`{"reservationId":"r","ReservationId":"other","outcome":"paid"}`))
	require.Contains(t, refusal.GetDetail(), "distinct member names")
}

func TestARejectionsTimesHaveOneWidth(t *testing.T) {
	s := newShop(t)
	s.play("wait", "paid")
	require.Equal(t, "2030-01-01T00:00:00.000000Z", s.rejected[0].Reservation.CreatedAt)
	require.Equal(t, new("2030-01-01T00:01:00.000000Z"), s.rejected[0].Reservation.ExpiresAt)
}

func TestTheRefundOfAPartDoesNotRefundAll(t *testing.T) {
	for quantity, want := range map[string]string{
		`1`: "confirmed invalid_request", `"2"`: "confirmed invalid_request", `3`: "refunded", `null`: "refunded", `{"unit":"kg"}`: "refunded",
	} {
		s := newShop(t)
		s.segment = rules.NewSegment("shoes", 0, &pb.Terms{Version: 1, Stock: 3, Segments: 1, HoldSeconds: 60})
		s.id = s.buy(&pb.Purchase{UserId: "ann", Quantity: 3, Confirm: true}).GetId()
		require.NoError(t, s.send(`{"reservation_id":"ID","outcome":"refunded","quantity":`+quantity+`}`))
		require.Equal(t, want, s.summary(), quantity)
	}
}
