package dashboard_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

func historySaysWho(t *testing.T, browser chromium) {
	const annKey, zoeKey, shopKey = "the-key-of-ann-the-admin", "the-key-of-zoe-the-admin", "the-key-of-the-shop"
	keys := filepath.Join(t.TempDir(), "keys")
	require.NoError(t, os.WriteFile(keys, []byte("admin ann "+annKey+"\nadmin zoë@shop.example "+zoeKey), 0o600))
	node, ann := serve(t, annKey, "--keys", keys, "--shop-keys", shopKey, "--buyer-secret", rig.BuyerSecret)
	shop, ada := client.New(node.URL, shopKey), client.New(node.URL, rig.BuyerToken(t, "ada"))
	t.Cleanup(shop.Close)
	t.Cleanup(ada.Close)
	createSale(t, ann, "drop", client.Terms{Stock: 5, PerUserLimit: new(int64(2))})
	hold, _, err := ada.Reserve(t.Context(), "drop", client.Purchase{UserID: "ada"})
	require.NoError(t, err)
	_, err = ada.Change(t.Context(), hold.ID, client.Change{Quantity: 2})
	require.NoError(t, err)
	_, err = shop.Cancel(t.Context(), hold.ID)
	require.NoError(t, err)

	dashboard := openTab(t, browser, node.URL)
	dashboard.expectFailedRequests("status of 401")
	dashboard.enter("#sign-in input", zoeKey+kb.Enter)
	dashboard.awaitText("#changes", `.*\sann\sCreated the sale with 5 units\.`)
	dashboard.click("#pause")
	dashboard.awaitText("#changes", `.*\szoë@shop\.example\sPaused the sale\..*\sann\sCreated the sale with 5 units\.`)
	dashboard.screenshot("changes")

	dashboard.click("#orders .story")
	dashboard.awaitText("dialog tbody", `.*\s–\sHeld 1 unit until .*\sbuyer\sChanged the hold from 1 unit to 2 units\..*\sshop-1\sCancelled the hold\.`)
	dashboard.screenshot("story")
}

func historyKnowsTheWholeList(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	terms := client.Terms{Limits: []client.Limit{{Items: []string{"0"}, PerUser: 1}}}
	for n := range 300 {
		terms.Items = append(terms.Items, client.Item{ID: strconv.Itoa(n), Name: "Mug", Stock: 1})
	}
	createSale(t, api, "drop", terms)
	for _, patch := range []client.Patch{{Paused: new(true)}, {Items: []client.ItemPatch{{ID: "299", Name: new("Cup")}, {ID: "lid"}}}} {
		_, err := api.ChangeTerms(t.Context(), "drop", patch)
		require.NoError(t, err)
	}
	openTab(t, browser, node.URL).awaitText("#changes",
		`[^.]*\sChanged the name of 299 from “Mug” to “Cup”\. Added the item lid\.[^.]*\sPaused the sale\.[^.]*\sCreated the sale with 300 units\.`)
}
