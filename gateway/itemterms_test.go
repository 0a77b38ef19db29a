package gateway

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/internal/domain"
)

const tierTerms = `{"per_user_limit":3,"items":[{"id":"early","stock":9,"ends_at":"2001-01-01T00:00:00Z"},
	{"id":"vip","stock":9,"per_user_limit":1},{"id":"regular","stock":9,"per_user_limit":5},{"id":"door","stock":9,` + farStart + `}]}`

func TestAnItemSellsWithinItsOwnTermsAndTheSales(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.call("PUT /v1/sales/drop", tierTerms).is(201).has(`"per_user_limit":1,"starts_at":null,"ends_at":null`, `"ends_at":"2001-01-01T00:00:00.000000Z"`)
	n.call("PUT /v1/sales/drop", strings.Replace(tierTerms, `"id":"door",`, `"id":"door","per_user_limit":0,"ends_at":null,`, 1)).is(200)

	n.call(buyInDrop, `{"user_id":"ann","lines":[{"item":"vip"},{"item":"door"}]}`).refused(409, "not_started").has(`"item":"door"`)
	n.call(buyInDrop, `{"user_id":"ann","lines":[{"item":"door"},{"item":"early"}]}`).refused(409, "ended").has(`"item":"early"`)
	n.call(buyInDrop, `{"user_id":"ann","item":"door","early":true}`).refused(409, "not_started")
	n.call(buyInDrop, `{"user_id":"ann","item":"regular","quantity":4}`).refused(409, "limit_reached").has("per_user_limit of 3")
	hold := n.call(buyInDrop, `{"user_id":"ann","item":"vip"}`).is(201).path()
	n.call(buyInDrop, `{"user_id":"ann","lines":[{"item":"regular"},{"item":"vip"}]}`).refused(409, "limit_reached").has(`"item":"vip"`)
	n.call("PATCH "+hold, `{"quantity":2}`).refused(409, "limit_reached")
	n.call("PATCH "+hold, `{"item":"door"}`).refused(409, "not_started")

	n.call("PATCH /v1/sales/drop", `{"items":[{"id":"vip","per_user_limit":0,"ends_at":`+timeIn(0)+`},{"id":"door","starts_at":null},{"id":"early","clear_ends_at":true}]}`).is(200)
	n.call("PATCH "+hold, `{"quantity":2}`).refused(409, "ended")
	n.call("PATCH "+hold, `{"lines":[{"item":"vip"},{"item":"door"},{"item":"early"}]}`).is(200)
	n.call("POST "+hold+"/confirm", "").is(200)
	n.call("GET /v1/sales/drop/audit", "").is(200).has(`"ok":true`)
}

func TestAnItemsBadTermsNameTheCause(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.call("PUT /v1/sales/drop", `{"items":[{"id":"a","stock":1,`+farStart+`,"ends_at":"2998-01-01T00:00:00Z"}]}`).
		refused(422, "invalid_request").has(`item \"a\": ends_at`)
	n.call("PUT /v1/sales/drop", `{"items":[{"id":"a","stock":1,"per_user_limit":-1}]}`).refused(422, "invalid_request").has("items[0]: per_user_limit")
	n.createSale("drop", tierTerms)
	n.call("PATCH /v1/sales/drop", `{"items":[{"id":"early",`+farStart+`}]}`).refused(422, "invalid_request").has("must be after starts_at")
	n.call("PATCH /v1/sales/drop", `{"items":[{"id":"door",`+farStart+`,"clear_starts_at":true}]}`).refused(422, "invalid_request").has("both set and cleared")
}

func TestAnItemsStateFollowsItsWindowItsStockAndTheSale(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("drop", strings.Replace(tierTerms, `"vip","stock":9`, `"vip","stock":0`, 1))
	statesAt := func(now time.Time) (states []string) {
		page, err := n.server.stockPage("drop", now)
		require.NoError(t, err)
		for _, rest := range strings.Split(string(page.body), `"state":"`)[2:] {
			states = append(states, rest[:strings.IndexByte(rest, '"')])
		}
		return states
	}
	// No event marks these times: only the clock moves.
	assert.Equal(t, []string{"ended", "sold_out", "open", "scheduled"}, statesAt(time.Now()))
	assert.Equal(t, []string{"ended", "sold_out", "open", "open"}, statesAt(time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)))
	assert.Equal(t, []string{"open", "sold_out", "open", "scheduled"}, statesAt(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)))
	n.call("POST /v1/sales/drop/pause", "").is(200)
	n.await("/v1/sales/drop/stock", `"state":"paused"`)
	assert.Equal(t, []string{"ended", "paused", "paused", "paused"}, statesAt(time.Now()))
}

func TestEntriesWaitForTheirItemsStartAndEndWithIt(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("drop", `{"waiting_list":true,"items":[{"id":"a","stock":0},{"id":"b","stock":0},{"id":"c","stock":0}]}`)
	forA := n.call(buyInDrop, `{"user_id":"ann","item":"a","wait":true}`).is(201).path()
	n.call(buyInDrop, `{"user_id":"bob","item":"b","wait":true}`).is(201)
	forC := n.call(buyInDrop, `{"user_id":"cat","item":"c","wait":true}`).is(201).path()
	n.call("PATCH /v1/sales/drop", `{"items":[{"id":"c","ends_at":"2001-01-01T00:00:00Z"}]}`).refused(422, "invalid_request").has("over a minute ago")
	opens := time.Now().Add(time.Second)
	soon := `"` + opens.Format(time.RFC3339Nano) + `"`
	n.call("PATCH /v1/sales/drop", `{"items":[{"id":"a","starts_at":`+soon+`},{"id":"b","ends_at":`+soon+`}]}`).is(200)
	n.call("POST /v1/sales/drop/adjustments", `{"item":"a","delta":1}`).is(200)

	n.await(forA, `"status":"held"`)
	assert.False(t, time.Now().Before(opens))
	n.await("/v1/orders?status=unserved", `"user_id":"bob"`)
	n.call("GET "+forC, "").has(`"status":"waiting"`)
	n.call("GET /v1/sales/drop/audit", "").is(200).has(`"ok":true`)
}

func TestTheStockRoutesShowOnlyTheItemsAskedFor(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("drop", dropTerms)
	const some = "?item=socks&item=US+9.5&item=socks&_=1"
	shown := n.call("GET /v1/sales/drop/stock"+some, "").is(200).
		has(`"state":"open","total":12,"remaining":12,`, `"limits":[{"items":["US 9.5"],"per_user":3}]`, `"items":[{"id":"US 9.5",`, `{"id":"socks",`)
	assert.NotContains(t, shown.body, `"42"`)
	n.call("GET /v1/sales/drop/stock?item=", "").is(200).has(`"total":14,`)
	for _, route := range []string{"stock", "stock/live"} {
		n.call("GET /v1/sales/drop/"+route+"?item=socks&item=hat", "").refused(422, "invalid_request").has("hat")
		n.call("GET /v1/sales/drop/"+route+"?item=%00", "").refused(422, "invalid_request")
	}

	live, other := n.open("/v1/sales/drop/stock/live"+some), n.open("/v1/sales/drop/stock/live?item=42")
	assert.Contains(t, nextData(t, live), shown.body)
	nextData(t, other)
	n.call(buyInDrop, `{"user_id":"ann","item":42,"quantity":2}`).is(201)
	assert.Contains(t, nextData(t, other), `"state":"sold_out","total":2,"remaining":0,"held":2,`)
	n.call("GET /v1/sales/drop/stock"+some, "", "If-None-Match", shown.header.Get("ETag")).is(304)
	n.call(buyInDrop, `{"user_id":"bob","item":"socks"}`).is(201)
	assert.Contains(t, nextData(t, live), `"total":12,"remaining":11,"held":1,`, "the other item's purchase sent nothing")
}

func TestTheLoopAnswersForAWholeCatalogueAndForPartOfIt(t *testing.T) {
	t.Parallel()
	n := start(t, func(_ *Config, l *limits) { l.loopsFrom = 0 })
	items := make([]string, domain.MaxItems)
	for i := range items {
		items[i] = fmt.Sprintf(`{"id":"item-%d","stock":1}`, i)
	}
	n.createSale("s", `{"items":[`+strings.Join(items, ",")+`]}`)
	n.await("/v1/sales/s/stock?item=item-9999", `"total":1,`)
	w := n.dial(head("GET /v1/sales/s/stock", 0))
	assert.Equal(t, domain.MaxItems, strings.Count(w.read().is(200).body, `"id":`))
	assert.Equal(t, 1, strings.Count(w.write(head("GET /v1/sales/s/stock?item=item-9999", 0)).read().is(200).body, `"id":`))
	w.write(head("GET /v1/sales/s/stock?item=other", 0)).read().refused(422, "invalid_request")
}
