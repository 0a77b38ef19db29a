package dashboard_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	"flashsale/test/rig/hookrig"
)

func skipAndForget(t *testing.T, browser chromium) {
	receiver := hookrig.Start(t)
	receiver.Answer(func(_ http.Header, d hookrig.Delivery) int {
		if slices.ContainsFunc(d.Events, func(e events.Recorded) bool { return e.Type() == "SaleCreated" }) {
			return http.StatusBadRequest
		}
		return http.StatusOK
	})
	node, api := serve(t, "", "--webhook", receiver.URL, "--webhook-secret", hookrig.Secret)
	createSale(t, api, "drop", client.Terms{Stock: 5})
	dashboard := openTab(t, browser, node.URL)
	dashboard.awaitText("#webhooks .error", `.*400 Bad Request.*\(SaleCreated, \d+ bytes\)`)
	dashboard.awaitText("[id^=forget-]", notShown)
	dashboard.screenshot("webhook-refused")
	dashboard.click("[id^=skip-]")
	dashboard.awaitText("dialog .consequence", ".* will never get the SaleCreated of the sale drop .*")
	dashboard.screenshot("webhook-skip")
	dashboard.submitDialog()
	dashboard.awaitText("#webhooks", `.*Live\s?up to date · no failures · 1 event skipped`)

	receiver.Answer(hookrig.Always(http.StatusGone))
	_, _, err := api.Reserve(t.Context(), "drop", client.Purchase{UserID: "ann"})
	require.NoError(t, err)
	dashboard.awaitText("[id^=forget-]", "Forget…")
	dashboard.requireFitsAPhone()
	dashboard.click("[id^=forget-]")
	dashboard.submitDialog()
	dashboard.awaitText("#webhooks-note", "There are none.*")
}
