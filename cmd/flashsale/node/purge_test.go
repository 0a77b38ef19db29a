package node_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/cmd/flashsale/node"
	"flashsale/gateway/client"
	"flashsale/test/rig"
)

// startWithOrder starts a node that has sold one unit of the sale "old".
func startWithOrder(t *testing.T, config node.Config) *client.Client {
	config.Listen = "127.0.0.1:0"
	n, err := node.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, n.Close()) })
	api := client.New(n.URL(), "")
	_, _, err = api.CreateSale(t.Context(), "old", client.Terms{Stock: 1})
	require.NoError(t, err)
	_, _, err = api.Reserve(t.Context(), "old", client.Purchase{UserID: "ada", Confirm: true})
	require.NoError(t, err)
	return api
}

func TestRetentionPurgesASaleNoSoonerThanItShould(t *testing.T) {
	const retain = 1500 * time.Millisecond
	api := startWithOrder(t, node.Config{Data: t.TempDir(), Retain: retain})
	_, _, err := api.CreateSale(t.Context(), "unproven", client.Terms{Stock: 1, EndsAt: time.Now().AddDate(-1, 0, 0)})
	require.NoError(t, err)
	began := time.Now()
	_, err = api.End(t.Context(), "old")
	require.NoError(t, err)

	rig.Await(t, "the sale to be purged", func() error {
		feed, err := api.Events(t.Context(), client.EventQuery{SaleID: "old"})
		if err != nil || len(feed) != 1 || feed[0].Type() != "SalePurged" {
			return fmt.Errorf("%d events, error %v", len(feed), err) //nolint:errorlint // It may be nil.
		}
		require.GreaterOrEqual(t, feed[0].Time.Sub(began), retain)
		return nil
	})
	_, err = api.Sale(t.Context(), "unproven")
	require.NoError(t, err, "only a new node's clock says that this sale has ended")
}

func TestAPurgeStaysPendingWhileAReaderHoldsTheViewsFile(t *testing.T) {
	folder := t.TempDir()
	api := startWithOrder(t, node.Config{Data: folder})
	views, err := sql.Open("sqlite", filepath.Join(folder, "views.db"))
	require.NoError(t, err)
	defer views.Close()
	rig.Await(t, "the order", func() error { return views.QueryRowContext(t.Context(), "SELECT 1 FROM orders").Scan(new(int)) })
	reader, err := views.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, reader.QueryRowContext(t.Context(), "SELECT 1 FROM orders").Scan(new(int)))
	awaitPending := func(inViews int) {
		rig.Await(t, fmt.Sprint(inViews, " purges to be pending in the views alone"), func() error {
			metrics, err := api.Metrics(t.Context())
			for _, line := range []string{"\nflashsale_purges_pending 0\n", fmt.Sprintf("\nflashsale_views_purges_pending %d\n", inViews)} {
				if err == nil && !strings.Contains(metrics, line) {
					err = fmt.Errorf("the metrics lack %q", line)
				}
			}
			return err
		})
	}

	_, err = api.End(t.Context(), "old")
	require.NoError(t, err)
	require.NoError(t, api.Purge(t.Context(), "old"))
	metrics, err := api.Metrics(t.Context())
	require.NoError(t, err)
	require.Less(t, strings.Count(metrics, "purges_pending 0\n"), 2, "straight after the answer, the metrics say that the data has gone")
	awaitPending(1)
	require.NoError(t, reader.Rollback())
	awaitPending(0)
}
