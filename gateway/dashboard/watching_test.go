package dashboard_test

import (
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

func offersByRole(t *testing.T, browser chromium) {
	node, api := serve(t, "the-key-of-the-admin", "--admin-keys", "the-key-of-the-admin", "--shop-keys", "the-key-of-the-shop", "--analyst-keys", "the-key-of-the-analyst")
	createSale(t, api, "drop", client.Terms{Items: []client.Item{{ID: "S", Stock: 5}}})
	mustReserve(t, api, "drop", client.Purchase{UserID: "ann", Confirm: true})
	dashboard := openTab(t, browser, node.URL)
	dashboard.expectFailedRequests("status of 401") // A 403 fails the test.
	for role, buttons := range map[string][]string{
		"analyst": {"Forget key", "Find", "Charges", "History", "Run audit"},
		"shop":    {"Forget key", "Find", "Refund", "Charges"},
		"admin":   {"Forget key", "New sale", "Edit", "Restock", "Pause", "End", "Restock", "Find", "Refund", "Charges", "History", "Rebuild", "Rebuild", "Run audit"},
	} {
		dashboard.enter("#sign-in input", "the-key-of-the-"+role+kb.Enter)
		dashboard.awaitText("#role", role+" key")
		dashboard.awaitText("#orders bdi", "ann")
		dashboard.awaitText("#refused", "0")
		if role != "shop" {
			dashboard.awaitText("#webhooks-note", "There are none.*")
		}
		require.Equal(t, buttons, evaluate[[]string](dashboard, `[...document.querySelectorAll("button:not(#shortcuts *)")].filter(e => e.checkVisibility()).map(e => e.innerText)`), role)
		dashboard.awaitText("#link", "Live")
		dashboard.signOut()
	}
}

func itemsAndDemand(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "drop", client.Terms{Items: []client.Item{{ID: "S", Stock: 5}, {ID: "M"}}, WaitingList: true})
	mustReserve(t, api, "drop", client.Purchase{UserID: "ann", Item: "S"})
	for _, item := range []string{"S", "M", "M"} {
		_, _, err := api.Reserve(t.Context(), "drop", client.Purchase{UserID: map[string]string{"S": "ann", "M": "bob"}[item], Item: item})
		require.Error(t, err)
	}
	dashboard := openTab(t, browser, node.URL)
	entries := 0
	rig.Await(t, "entries to be charted", func() error {
		entries++
		mustReserve(t, api, "drop", client.Purchase{UserID: fmt.Sprint("waiter-", entries), Item: "M", Wait: true})
		if !evaluate[bool](dashboard, find("#rate-chart .legend .tone-entered")+" !== null") {
			return errors.New("the legend has none")
		}
		return nil
	})
	dashboard.awaitText("#waiting", fmt.Sprint(entries))
	dashboard.awaitText("#items tr:nth-child(1)", `S\s+4\s1\s0\s0\s1\s1 limit reached\sRestock`)
	dashboard.awaitText("#items tr:nth-child(2)", fmt.Sprintf(`M\s+0\s0\s0\s%d\s2\s2 sold out\sRestock`, entries))
	dashboard.awaitText("#refused", "3")
	dashboard.awaitText("#demand .legend", `Limit reached\s1\sSold out\s2`)
	dashboard.await("the refusals to be drawn", find("#demand .column.tone-sold_out")+".getBBox().height > 0")
	dashboard.requireNothingSticksOut()

	dashboard.click("#items tr:nth-child(2) button")
	dashboard.enter("dialog input", "1"+kb.Enter)
	dashboard.awaitText("#items tr:nth-child(2) [data-label=Held]", "1")
	dashboard.awaitText("#waiting", fmt.Sprint(entries-1))
}

func logTakesNoWrites(t *testing.T, browser chromium) {
	folder := t.TempDir()
	node, api := serve(t, "", "--data", folder)
	createSale(t, api, "drop", client.Terms{Stock: 5})
	dashboard := openTab(t, browser, node.URL)
	dashboard.awaitText("#link", "Live")

	log, err := sql.Open("sqlite", filepath.Join(folder, "events.db")+"?_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	_, err = log.ExecContext(t.Context(), "CREATE TRIGGER broken BEFORE INSERT ON appends BEGIN SELECT * FROM nowhere; END")
	require.NoError(t, err)
	dashboard.click("#pause")
	dashboard.awaitText("#link", "Not ready")
	dashboard.awaitText("#outage", `This node is not ready\. The event log takes no writes.*`)
	dashboard.awaitText("#sale-error", "The node (is busy|did not say).*")

	_, err = log.ExecContext(t.Context(), "DROP TRIGGER broken")
	require.NoError(t, err)
	rig.Await(t, "a write", func() error {
		_, _, err := api.Adjust(t.Context(), "drop", 1, "once")
		return err
	})
	dashboard.awaitText("#link", "Live")
	dashboard.awaitText("#outage", notShown)
}

func failingWebhook(t *testing.T, browser chromium) {
	var mended atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(receiver.Close)
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte("a secret of at least thirty-two bytes"))
	node, api := serve(t, "", "--webhook", receiver.URL+"/hook", "--webhook-secret", secret)
	dashboard := openTab(t, browser, node.URL)
	dashboard.awaitText("#empty h1", "No sales yet")
	createSale(t, api, "drop", client.Terms{Stock: 5})
	dashboard.awaitText("#webhooks", regexp.QuoteMeta(receiver.URL)+`\sRetrying.* behind · \d+ failures? in a row.*500.*`)
	dashboard.awaitText("#outage", `A webhook is not getting its events\. This does not stop sales\.`)
	mended.Store(true)
	dashboard.awaitText("#webhooks", `.*Live\s?up to date · no failures`)
}
