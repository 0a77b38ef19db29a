package dashboard_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
)

func recoverBackup(t *testing.T, browser chromium) {
	node, api := serve(t, "", "--recover")
	createSale(t, api, "drop", client.Terms{Stock: 5})
	dashboard := openTab(t, browser, node.URL)
	dashboard.awaitText("#link", "Recovering")
	dashboard.awaitText("#recovery-steps li:last-child", "Run flashsale recover --done.*")
	dashboard.awaitText("#remaining", "5")
	dashboard.screenshot("recovery")
	dashboard.requireFitsAPhone()

	dashboard.click("#end-recovery")
	dashboard.click("dialog [type=submit]")
	dashboard.awaitText("#link", "Live")
	dashboard.awaitText("#recovery", notShown)
	_, _, err := api.Reserve(t.Context(), "drop", client.Purchase{UserID: "ann"})
	require.NoError(t, err)
}
