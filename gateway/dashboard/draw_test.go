package dashboard_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/internal/beacon"
)

// beginDraw fills in a new sale of one unit whose draw is open.
func (p *tab) beginDraw() {
	p.t.Helper()
	p.click("#new-sale")
	p.enter("dialog [name=sale]", "drop")
	p.enter("dialog [name=stock]", "1")
	p.awaitText("dialog [name=draw_beacon]", notShown)
	p.awaitText("dialog [name=line_hold_seconds]", notShown)
	p.pick("dialog [name=starts_at]", "2099-07-01T10:00")
	p.pick("dialog [name=draw_opens_at]", "2020-01-01T10:00")
	p.awaitText("dialog .of-line output", "2\u00a0h")
}

func setUpAndWatchDraw(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	dashboard := openTab(t, browser, node.URL)
	dashboard.beginDraw()
	dashboard.submitDialog()
	dashboard.awaitText("#sale-terms", ".*2\u00a0h to pay once served.*draw opened Jan 1, 2020.*")
	for _, user := range []string{"ann", "bob", "cy"} {
		mustReserve(t, api, "drop", client.Purchase{UserID: user, Wait: true})
	}
	dashboard.awaitText("#draw-result", "3 entries so far. Entries close Jul 1, 2099.*")
	draw, err := api.Draw(t.Context(), "drop")
	require.NoError(t, err)
	dashboard.awaitText("#draw-facts", `Commitment\s+`+draw.Commitment)
	dashboard.inspect("draw-open")

	_, err = api.ChangeTerms(t.Context(), "drop", client.Patch{StartsAt: &client.Moment{At: time.Now()}})
	require.NoError(t, err)
	dashboard.awaitText("#draw-result", "Drawn .*, among 3 entries. Of 1 in stock, 1 held and 0 sold, with 2 entries still waiting.")
	draw, err = api.Draw(t.Context(), "drop")
	require.NoError(t, err)
	dashboard.awaitText("#draw-facts", `Commitment\s+`+draw.Commitment+`\s+Seed\s+`+draw.Seed)
	dashboard.inspect("drawn")

	createSale(t, api, "later", client.Terms{Stock: 1, DrawOpensAt: time.Now().Add(time.Hour), StartsAt: time.Now().Add(2 * time.Hour)})
	dashboard.click(`#sales a[href="#sale=later"]`)
	dashboard.awaitText("#sale-terms", "later.*draw opens .*")

	createSale(t, api, "plain", client.Terms{Stock: 1})
	dashboard.click(`#sales a[href="#sale=plain"]`)
	dashboard.awaitText("#sale-name", "plain")
	dashboard.awaitText("#draw", notShown)
}

func setUpBeacon(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	dashboard, recorder := openRecorded(t, browser, node, "")
	dashboard.beginDraw()
	dashboard.click("dialog [name=draw_beacon]")
	dashboard.inspect("draw-editor")
	dashboard.enter("dialog [name=line_hold_seconds]", "900")
	dashboard.pick("dialog [name=draw_opens_at]", "2020-01-02T10:00")
	dashboard.submitDialog()
	dashboard.awaitText("#sale-terms", ".*15\u00a0min to pay once served.*")
	sale, err := api.Sale(t.Context(), "drop")
	require.NoError(t, err)
	dashboard.awaitText("#draw-facts", fmt.Sprint(`Beacon round\s+`, beacon.RoundFor(*sale.StartsAt)))

	dashboard.click("#edit")
	dashboard.await("the beacon to be shown as settled", find("dialog [name=draw_beacon]:checked:disabled"))
	dashboard.enter("dialog [name=name]", "Boots")
	dashboard.submitDialog()
	dashboard.awaitText("#sale-name", "Boots")
	require.JSONEq(t, `{"name": "Boots"}`, recorder.sent()[1].body)

	createSale(t, api, "due", client.Terms{Stock: 1, DrawBeacon: true, DrawOpensAt: time.Now(), StartsAt: time.Now().Add(4 * time.Second)})
	dashboard.click(`#sales a[href="#sale=due"]`)
	dashboard.awaitText("#draw-result", "Entries have closed, with 0 entries. The draw waits for the beacon's round.")
}
