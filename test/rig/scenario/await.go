package scenario

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	"flashsale/test/ledger"
	"flashsale/test/rig"
)

// Feed is the events of one sale.
func Feed(t testing.TB, api *client.Client, sale string) []events.Recorded {
	t.Helper()
	log, err := Insist(t, func() ([]events.Recorded, error) { return api.Events(t.Context(), client.EventQuery{SaleID: sale}) })
	require.NoError(t, err)
	return log
}

// RequireSound waits until a node's views show a sale with items as its log has it, and requires the audit to pass.
func RequireSound(t testing.TB, api *client.Client, sale string) {
	t.Helper()
	rig.Await(t, "the views to show "+sale, func() error {
		log, err := ledger.Read(t.Context(), api, sale)
		if err != nil {
			return err
		}
		return log.CompareViews(t.Context(), api, sale)
	})
	report, err := Insist(t, func() (client.Audit, error) { return api.Audit(t.Context(), sale) })
	require.NoError(t, err)
	require.True(t, report.OK, report.Findings)
}

// Create creates the sale, and notes its commitment unless one is known already.
func (d *Draw) Create(t testing.TB, api *client.Client) {
	t.Helper()
	_, err := Insist(t, func() (client.Sale, error) {
		sale, _, err := api.CreateSale(t.Context(), d.ID, d.Terms)
		return sale, err
	})
	require.NoError(t, err)
	if d.Commitment == "" {
		rig.Await(t, "the draw's commitment", func() error {
			published, err := api.Draw(t.Context(), d.ID)
			d.Commitment = published.Commitment
			return err
		})
		require.NotEmpty(t, d.Commitment)
	}
}

// Enter makes every entry that the sale lacks.
func (d *Draw) Enter(t testing.TB, api *client.Client) {
	t.Helper()
	rig.Await(t, "every entry to wait", func() error {
		results, err := api.ReserveBatch(t.Context(), d.ID, d.Entries)
		for _, r := range results {
			if r.Reservation.Status != "waiting" {
				return errors.New(r.Code + ": " + r.Detail)
			}
		}
		return err
	})
}

// AwaitWinners waits until the draw has given out every unit, and requires its events to pass Check.
func (d *Draw) AwaitWinners(t testing.TB, api *client.Client) (log []events.Recorded) {
	t.Helper()
	rig.Await(t, "the winners of "+d.ID, func() error {
		log = Feed(t, api, d.ID)
		err := d.Check(log)
		if !errors.Is(err, ErrUnfinished) {
			require.NoError(t, err)
		}
		return err
	})
	return log
}
