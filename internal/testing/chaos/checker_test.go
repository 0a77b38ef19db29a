//go:build linux

package chaos

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/client"
	pb "flashsale/proto/flashsale/v1"
)

func TestTheCheckerCatchesBadHistories(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	purchase := intent{user: "a", quantity: 3}
	tried := func(second int64, action, code, status string) attempt {
		a := attempt{intent: purchase, sent: at(second), answered: at(second + 1), code: code}
		if a.action = action; status != "" {
			a.reservation = client.Reservation{ID: "r", Status: status}
		}
		return a
	}
	reserved := events.Recorded{Event: events.New(&pb.StockReserved{ReservationId: "r", UserId: "a", Quantity: 3, IdempotencyKey: "0"}, at(0))}
	confirmed := events.Recorded{Event: events.New(&pb.ReservationConfirmed{ReservationId: "r"}, at(2))}
	bought, paid := tried(0, "", "", "held"), tried(2, "confirm", "", "confirmed")

	for want, c := range map[string]struct {
		attempts []attempt
		log      []events.Recorded
	}{
		"":                   {[]attempt{bought, paid, tried(4, "read", "", "confirmed")}, []events.Recorded{reserved, confirmed}},
		"lost":               {[]attempt{bought, paid}, []events.Recorded{reserved}},
		"duplicated":         {[]attempt{bought}, []events.Recorded{reserved, reserved}},
		"refused but stored": {[]attempt{tried(0, "", "busy", "")}, []events.Recorded{reserved}},
		"false sold_out":     {[]attempt{tried(0, "", "sold_out", "")}, nil},
		"nobody asked":       {[]attempt{bought}, []events.Recorded{reserved, confirmed}},
		"not linearizable":   {[]attempt{bought, paid, tried(4, "read", "", "held")}, []events.Recorded{reserved, confirmed}},
	} {
		h, err := newHistory(c.attempts, nil, c.log)
		if err == nil {
			err = h.check()
		}
		if want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, want)
		}
	}
}
