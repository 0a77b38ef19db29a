package gateway

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "flashsale/proto/flashsale/v1"
)

const farStart = `"starts_at":"2999-01-01T00:00:00Z"`

func timeIn(d time.Duration) string {
	return `"` + time.Now().Add(d).Format(time.RFC3339Nano) + `"`
}

func TestTheTermsOfALineAreSetAndCleared(t *testing.T) {
	t.Parallel()
	n := start(t)
	const draw = `{"stock":1,` + farStart + `,"draw_opens_at":"2998-01-01 08:00:00+08","line_hold_seconds":6e2`
	const set = `"waiting_list":true,"draw_opens_at":"2998-01-01T00:00:00.000000Z","line_hold_seconds":600,"draw_beacon":false`
	n.call("PUT /v1/sales/s", draw+`,"waiting_list":false}`).refused(422, "invalid_request").has("implies waiting_list")
	n.call("PUT /v1/sales/s", `{"stock":1,"draw_opens_at":"2998-01-01T00:00:00Z"}`).refused(422, "invalid_request").has("starts_at")
	n.call("PUT /v1/sales/s", `{"stock":1,"line_hold_seconds":0}`).refused(422, "invalid_request").has("line_hold_seconds")
	n.call("PUT /v1/sales/s?waiting_list", `{"stock":1}`).refused(422, "invalid_request").has("waiting_list")
	n.call("PUT /v1/sales/s", draw+`}`).is(201).has(set)
	n.call("PUT /v1/sales/s", draw+`,"waiting_list":true}`).is(200)
	n.call("PUT /v1/sales/s", draw+`,"waiting_list":null}`).is(200)

	for _, clearing := range []string{
		`{"waiting_list":null,"draw_opens_at":null,"line_hold_seconds":null}`,
		`{"clear_draw_opens_at":true,"clear_line_hold_seconds":true}`,
	} {
		n.call("PATCH /v1/sales/s", clearing).is(200).has(`"waiting_list":true,"draw_opens_at":null,"line_hold_seconds":300,"draw_beacon":false`)
		n.call("PATCH /v1/sales/s", `{"waiting_list":false}`).is(200).has(`"waiting_list":false`)
		n.call("PATCH /v1/sales/s", `{"draw_opens_at":"2998-01-01T00:00:00Z","line_hold_seconds":600}`).is(200).has(set)
	}
	n.call("PATCH /v1/sales/s", `{"line_hold_seconds":1,"clear_line_hold_seconds":true}`).refused(422, "invalid_request")
}

func TestEntriesWaitAndAreServedInTurn(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	n.createSale("drop", `{"items":[{"id":"s","stock":1},{"id":"m","stock":1}],"segments":1,"waiting_list":true}`)
	const entry = `{"item":"s","wait":true}`
	ann := n.as(token(t, nil))
	hold := n.as(token(t, jwt.MapClaims{"sub": "zoe"})).call(buyInDrop, entry).is(201).has(`"status":"held"`)
	assert.NotContains(t, hold.body, "ahead")
	n.call(buyInDrop+"/batch", `{"purchases":[{"user_id":"bob","item":"s","wait":true}]}`).is(200).has(`"status":"waiting"`)
	waits := ann.call(buyInDrop, entry, headerKey, "k").is(201).has(`"status":"waiting"`, `"expires_at":null`, `"ahead":null`).path()
	n.call(buyInDrop+"/batch", `{"purchases":[{"user_id":"cat","item":"m"},{"user_id":"dan","item":"m","wait":true}]}`).is(200)
	n.call(buyInDrop+"?wait=false", `{"user_id":"eve","item":"s"}`).refused(409, "sold_out")
	n.call(buyInDrop+"?wait", `{"user_id":"eve","item":"s"}`).refused(422, "invalid_request").has("wait")
	n.call(buyInDrop, `{"user_id":"eve","lines":[{"item":"s"},{"item":"m"}],"wait":true}`).refused(422, "invalid_request").has("wait")

	ann.await(waits, `"ahead":1`)
	ann.call(buyInDrop, entry, headerKey, "k").is(201).has(`"ahead":1`)
	n.call("POST "+waits+"/confirm", "").refused(409, "wrong_status")
	n.await("/v1/sales/drop/stock", `"waiting":3,`)
	n.call("GET /v1/sales/drop/stock", "").has(`"sold":0,"waiting":2,"price":null,"state":"sold_out"`, `"sold":0,"waiting":1,"price":null,"state":"sold_out"`)
	n.call("GET /v1/sales/drop/activity", "").has(`"reserved":2,"entered":3,`)
	n.call("GET /metrics", "").has(`flashsale_http_purchases_total{outcome="entered"} 3`)
	n.await("/v1/orders?status=waiting&user_id=ann", `"status":"waiting"`)

	n.call("POST "+hold.path()+"/cancel", "").is(200)
	n.await("/v1/orders?user_id=bob", `"status":"held"`)
	ann.await(waits, `"ahead":0`)
	n.call("POST /v1/sales/drop/end", "").is(200)
	ann.await(waits, `"status":"unserved"`)
	n.await("/v1/orders?status=unserved", `"user_id":"dan"`)
}

func TestADrawOpensByTheClockAndPublishesItsSeed(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	stranger := n.as("")
	n.createSale("drop", `{"stock":1,`+farStart+`}`)
	live := stranger.open("/v1/sales/drop/stock/live")
	require.Contains(t, nextData(t, live), `"state":"scheduled"`)
	n.call("PATCH /v1/sales/drop", `{"draw_opens_at":`+timeIn(time.Second)+`}`).is(200)
	next := nextData(t, live)
	if strings.Contains(next, `"state":"scheduled"`) { // The new term, shown before its time has come.
		next = nextData(t, live)
	}
	require.Contains(t, next, `"state":"draw"`)
	stranger.call("GET /v1/sales/drop/stock", "").has(`"state":"draw"`)

	n.call(buyInDrop, `{"user_id":"ann"}`).refused(409, "not_started")
	entry := n.call(buyInDrop, `{"user_id":"ann","wait":true}`).is(201).path()
	stranger.await("/v1/sales/drop/draw", `{"seed":null,"drawn_at":null,"entries":1,"commitment":"`)
	n.call("GET "+entry, "").has(`"ahead":null`)

	n.call("PATCH /v1/sales/drop", `{"starts_at":`+timeIn(0)+`}`).is(200)
	n.await(entry, `"status":"held"`)
	stranger.await("/v1/sales/drop/draw", `"seed":"`)
	draw := stranger.call("GET /v1/sales/drop/draw", "", "Origin", "https://shop.example").has(`"entries":1`)
	assert.Equal(t, "*", draw.header.Get("Access-Control-Allow-Origin"))
	assert.NotContains(t, n.call("GET /v1/sales/drop", "").body, draw.text("seed"))
	n.call("PATCH /v1/sales/drop", `{`+farStart+`}`).refused(409, "already_drawn")
	stranger.call("GET /v1/sales/other/draw", "").refused(404, "not_found")
}

// trailingViews wait for an entry, as the real ones do while they are behind the log.
type trailingViews struct {
	Views
	asked atomic.Int64
}

func (v *trailingViews) Ahead(*pb.Reservation) (int64, bool) {
	v.asked.Add(1)
	time.Sleep(2 * rankingTime)
	return 0, false
}

func TestABatchOfEntriesDoesNotWaitForEachPlace(t *testing.T) {
	t.Parallel()
	views := new(trailingViews)
	n := start(t, func(config *Config, _ *limits) { views.Views, config.Views = config.Views, views })
	n.createSale("drop", `{"stock":0,"waiting_list":true}`)
	entries := make([]string, 20)
	for i := range entries {
		entries[i] = fmt.Sprintf(`{"user_id":%d,"wait":true,"idempotency_key":"k"}`, i)
	}
	for asked := range int64(2) {
		answer := n.call(buyInDrop+"/batch", `{"purchases":[`+strings.Join(entries, ",")+`]}`).is(200)
		assert.Equal(t, len(entries), strings.Count(answer.body, `"ahead":null`))
		assert.Equal(t, asked, views.asked.Load())
	}
}
