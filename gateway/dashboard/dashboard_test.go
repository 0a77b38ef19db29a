package dashboard_test

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

const markup = "<img src=x onerror=alert(1)>"

func TestInChromium(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, chromium){
		"a sale with items is created and edited":    createAndEdit,
		"a sale is loaded and restocked from a file": loadFromFile,
		"one of 10,000 items is found and changed":   findAmongManyItems,
		"a catalogue costs what is on the screen":    costFollowsTheScreen,
		"an item's own limit and window are edited":  editOwnTerms,
		"a draw is set up, committed to and shown":   setUpAndWatchDraw,
		"a draw by beacon shows its round":           setUpBeacon,
		"a step holds only for what was shown":       stepsHoldForWhatWasShown,
		"a withdrawal is told the present figure":    staleWithdrawal,
		"errors end with their cause":                errorsEndWithTheirCause,
		"fields, places and the audit can be found":  thingsCanBeFound,
		"prices are set and changed":                 setPrices,
		"charges are followed to their return":       followCharges,
		"sums are exact, and charges are paged":      largeSumsAndLongLists,
		"a phone hides no row without saying so":     fitsAPhone,
		"a sale is ended and purged":                 endAndPurge,
		"the focus outlasts a dialog's button":       focusOutlastsTheButton,
		"the history says who did what":              historySaysWho,
		"the history knows the whole list":           historyKnowsTheWholeList,
		"a double click pauses once":                 doubleClickPauses,
		"a dialog belongs to its sale":               dialogsBelongToTheirSale,
		"each restock has its own key":               keyForEachRestock,
		"orders are found, refunded and cancelled":   refundAndCancel,
		"many sales and orders are paged":            searchAndPage,
		"each role is offered what it may do":        offersByRole,
		"items show their entries and refusals":      itemsAndDemand,
		"a log that takes no writes is warned of":    logTakesNoWrites,
		"a backup says how it is recovered":          recoverBackup,
		"a failing webhook is shown":                 failingWebhook,
		"an event is skipped, and a URL forgotten":   skipAndForget,
		"a sale is created, bought from and watched": createBuyAndWatch,
		"an operator runs a sale":                    operate,
		"a guarded node asks for a key":              guardedNode,
		"an unreachable node is reported":            unreachableNode,
		"the pages leave connections free":           fewConnections,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, browser)
		})
	}
}

func serve(t *testing.T, key string, flags ...string) (*rig.Node, *client.Client) {
	t.Helper()
	node := rig.Serve(t, flags...)
	api := client.New(node.URL, key)
	t.Cleanup(api.Close)
	return node, api
}

func createSale(t *testing.T, api *client.Client, id string, terms client.Terms) {
	t.Helper()
	rig.Await(t, "the sale to be created", func() error {
		_, _, err := api.CreateSale(t.Context(), id, terms)
		return err
	})
}

func awaitOrders(t *testing.T, api *client.Client, count int) (orders []client.Reservation) {
	t.Helper()
	rig.Await(t, "the orders", func() (err error) {
		if orders, err = api.AllOrders(t.Context(), client.OrderQuery{}); err == nil && len(orders) != count {
			return fmt.Errorf("there are %d", len(orders))
		}
		return err
	})
	return orders
}

func createBuyAndWatch(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	dashboard := openTab(t, browser, node.URL)
	dashboard.awaitText("#empty h1", "No sales yet")
	dashboard.click("#empty button")
	dashboard.do(chromedp.KeyEvent("drop" + kb.Tab + "3" + kb.Tab + markup + kb.Enter))
	dashboard.awaitText("#sale-name", regexp.QuoteMeta(markup))
	dashboard.awaitText("#remaining", "3")
	dashboard.awaitText("#held", "0")

	product := openTab(t, browser, evaluate[string](dashboard, find("#product-link")+".href"))
	product.awaitText("#left", "3 of 3 left")
	product.enter("#buyer", markup)
	product.click("#buy")
	product.awaitText("#outcome", "Reserved for "+regexp.QuoteMeta(markup)+`\. Pay by .*`)
	product.awaitText("#left", "2 of 3 left")
	product.awaitText("#buy", `\(not shown\)`)
	_, _, refusal := api.Reserve(t.Context(), "drop", client.Purchase{UserID: markup})
	require.ErrorContains(t, refusal, "limit_reached")

	dashboard.awaitText("#remaining", "2")
	dashboard.awaitText("#held", "1")
	dashboard.awaitText("#stock-chart .legend", `Sold\s0\sHeld\s1\sRemaining\s2`)
	dashboard.await("the chart to be drawn", find("#stock-chart .area.tone-held")+".getBBox().height > 0")
	require.Equal(t, 1, evaluate[int](dashboard, `document.querySelectorAll('#segments [title$="1 held, 0 sold"]').length`))

	orders := awaitOrders(t, api, 1)
	dashboard.enter("#order-search [name=text]", markup+kb.Enter)
	dashboard.awaitText("#orders td bdi", regexp.QuoteMeta(markup))
	_, err := api.Confirm(t.Context(), orders[0].ID, "")
	require.NoError(t, err)
	dashboard.awaitText("#sold", "1")

	for _, p := range []*tab{dashboard, product} {
		require.Zero(t, evaluate[int](p, `document.querySelectorAll('[onerror], img[src="x"]').length`))
		p.requireFitsAPhone()
	}
}

func operate(t *testing.T, browser chromium) {
	folder := t.TempDir()
	node, api := serve(t, "", "--data", folder)
	createSale(t, api, "other", client.Terms{Stock: 7})
	createSale(t, api, "drop", client.Terms{Stock: 30})
	crowd := make([]client.Purchase, 25)
	for i := range crowd {
		crowd[i] = client.Purchase{UserID: fmt.Sprint("buyer-", i), Confirm: true}
	}
	results, err := api.ReserveBatch(t.Context(), "drop", crowd)
	require.NoError(t, err)
	dashboard := openTab(t, browser, node.URL+"/#sale=drop")
	dashboard.awaitText("#remaining", "5")

	dashboard.expectFailedRequests("status of 409")
	dashboard.click("#restock")
	dashboard.enter("dialog input", "-6"+kb.Enter)
	dashboard.awaitText("dialog .error", "Not that many units are free.*")
	dashboard.enter("dialog input", "10"+kb.Enter)
	dashboard.awaitText("#remaining-note", "of 40 units")

	dashboard.click("#pause")
	dashboard.awaitText("#sale-state", "Paused")
	rig.Await(t, "refusals to be charted by reason", func() error {
		_, _, err := api.Reserve(t.Context(), "drop", client.Purchase{UserID: "late"})
		require.Error(t, err)
		if !evaluate[bool](dashboard, find("#rate-chart .legend .tone-paused")+" !== null") {
			return err
		}
		return nil
	})
	dashboard.awaitText("#pause:not([aria-disabled])", "Resume")
	dashboard.do(chromedp.KeyEvent(kb.Enter)) // The button has kept the focus through every refresh.
	dashboard.awaitText("#sale-state", "Open")

	awaitOrders(t, api, len(crowd))
	dashboard.awaitText("#orders-note", `25 orders`)

	views, err := sql.Open("sqlite", filepath.Join(folder, "views.db")+"?_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	_, err = views.ExecContext(t.Context(), "UPDATE orders SET quantity = 9 WHERE user_id = 'buyer-0'; CREATE TABLE orders_old (n)")
	require.NoError(t, err)
	dashboard.click("#audit")
	dashboard.awaitText("#findings", ".*"+regexp.QuoteMeta(results[0].Reservation.ID)+".*")
	dashboard.click("#rebuild-orders")
	dashboard.awaitText("#projections", ".* rebuilt, .*orders_old.*") // That table is in the way of the swap.
	_, err = views.ExecContext(t.Context(), "DROP TABLE orders_old")
	require.NoError(t, errors.Join(err, views.Close()))
	dashboard.awaitText("#projections", "Orders.*up to date · rebuilt.*Stock.*")
	dashboard.click("#audit")
	dashboard.awaitText("#audit-result", "Passed at .* events")

	dashboard.click(`#sales a[href="#sale=other"]`)
	dashboard.awaitText("#remaining", "7")
	require.Zero(t, evaluate[int](dashboard, find("#orders")+".children.length"))
	dashboard.expectFailedRequests("status of 404")
	evaluate[string](dashboard, `location.hash = "sale=missing"`)
	dashboard.awaitText("#no-sale h1", "This sale cannot be shown")
}

func guardedNode(t *testing.T, browser chromium) {
	const adminKey, analystKey = "key-of-the-admin", "key-of-the-analyst"
	node, api := serve(t, adminKey, "--admin-keys", adminKey, "--analyst-keys", analystKey)
	createSale(t, api, "drop", client.Terms{Stock: 5})
	dashboard := openTab(t, browser, node.URL)
	dashboard.expectFailedRequests("status of 401")
	dashboard.enter("#sign-in input", "wrong"+kb.Enter)
	dashboard.awaitText("#sign-in .error", `The node does not know that key\.`)

	dashboard.enter("#sign-in input", analystKey+kb.Enter)
	dashboard.awaitText("#remaining", "5")
	dashboard.awaitText("#role", "analyst key")
	dashboard.signOut()

	dashboard.enter("#sign-in input", " "+adminKey+" "+kb.Enter)
	dashboard.click("#pause")
	dashboard.awaitText("#sale-state", "Paused")
	for _, url := range evaluate[[]string](dashboard, `[location.href, ...performance.getEntriesByType("resource").map(entry => entry.name)]`) {
		require.NotContains(t, url, adminKey)
		require.Contains(t, url, node.URL, "nothing comes from outside")
	}
}

func unreachableNode(t *testing.T, browser chromium) {
	node, api := serve(t, "", "--data", t.TempDir())
	createSale(t, api, "drop", client.Terms{Stock: 5})
	dashboard, product := openTab(t, browser, node.URL), openTab(t, browser, node.URL+"/ui/product.html?sale=drop")
	dashboard.expectFailedRequests("net::ERR_")
	product.expectFailedRequests("net::ERR_")
	dashboard.awaitText("#remaining", "5")
	product.awaitText("#left", "5 of 5 left")

	node.Kill()
	dashboard.awaitText("#outage", "The node at .* does not answer.*")
	dashboard.awaitText("#link", "Unreachable")
	product.awaitText("#left", "Reconnecting…")

	node.Restart(t)
	api.Close()
	_, _, err := api.Adjust(t.Context(), "drop", 1, "")
	require.NoError(t, err)
	dashboard.awaitText("#remaining", "6")
	dashboard.awaitText("#link", "Live")
	dashboard.awaitText("#outage", `\(not shown\)`)
	product.awaitText("#left", "6 of 6 left")
}
