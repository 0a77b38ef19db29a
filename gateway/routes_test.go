package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/internal/cache"
)

func TestASaleIsCreatedChangedAndRestocked(t *testing.T) {
	t.Parallel()
	n := start(t)
	created := n.call("PUT /v1/sales/s", `{"stock":5,"name":"<b>\"é\"</b>","metadata":{"sku":"1"},"starts_at":"2030-01-31T10:00:00+08:00"}`).is(201)
	assert.JSONEq(t, `{"id":"s","name":"<b>\"é\"</b>","metadata":{"sku":"1"},"stock":5,"segments":10,"per_user_limit":1,"hold_seconds":300,"max_hold_seconds":900,
		"waiting_list":false,"draw_opens_at":null,"draw_beacon":false,"line_hold_seconds":300,"limits":[],"early_starts_at":null,"currency":null,"price":null,
		"starts_at":"2030-01-31T02:00:00.000000Z","ends_at":null,"paused":false,"created_at":"`+created.text("created_at")+`"}`, created.body)
	n.call("GET /v1/sales/s/stock", "").is(200).has(`"total":5`)
	again := n.call("PUT /v1/sales/s", `{"stock":5.0,"segments":10,"name":"<b>\"\u00e9\"</b>","metadata":{"sku":"1"},"starts_at":"2030-01-31T02:00:00Z"}`)
	assert.Equal(t, created.body, again.is(200).body)
	n.call("PUT /v1/sales/s", `{"stock":6}`).refused(409, "sale_exists")
	n.call("PUT /v1/sales/a.b", `{"stock":6}`).refused(422, "invalid_request")

	n.call("PATCH /v1/sales/s", `{"stock":6}`).refused(422, "invalid_request").has("stock")
	n.call("PATCH /v1/sales/s", `{"paused":true,"starts_at":null,"metadata":{}}`).is(200)
	n.call("GET /v1/sales/s", "").has(`"paused":true`, `"starts_at":null`, `"metadata":{}`)
	n.call("POST /v1/sales/s/reservations", `{"user_id":"ann"}`).refused(409, "paused")

	const adjust = "POST /v1/sales/s/adjustments"
	assert.Empty(t, n.call(adjust, `{"delta":3}`, headerKey, "k").has(`"total":8`).header.Get(headerReplayed))
	assert.Equal(t, "true", n.call(adjust, `{"delta":3}`, headerKey, `"k"`).has(`"total":8`).header.Get(headerReplayed))
	n.call(adjust, `{"delta":4}`, headerKey, "k").refused(422, "idempotency_key_reused")
	n.call(adjust, `{"delta":-9}`).refused(409, "insufficient_stock")
	n.call(adjust, `{"delta":0}`).refused(422, "invalid_request")
}

func TestAnUnknownSaleIsNotFoundAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	n := start(t)
	for _, sale := range []string{"unknown", "a%20b", "%ff%00", strings.Repeat("x", 65)} {
		for line, body := range map[string]string{
			"GET ": "", "PATCH ": `{}`, "POST /adjustments": `{"delta":1}`, "GET /stock": "", "GET /stock/live": "", "GET /segments": "",
			"GET /activity": "", "GET /audit": "", "POST /reservations": `{"user_id":"ann"}`, "POST /reservations/batch": `{"purchases":[]}`,
		} {
			n.call(strings.Replace(line, " ", " /v1/sales/"+sale, 1), body).refused(404, "not_found")
		}
		n.call("GET /v1/reservations/"+sale, "").refused(404, "not_found")
	}
	_, counted := n.server.activity.Get("unknown")
	assert.False(t, counted)
	_, cached := n.server.stockPages.Get("unknown")
	assert.False(t, cached)
	assert.NotRegexp(t, `\bunknown"`, n.call("GET /metrics", "").body)
}

func TestAReservationGoesThroughItsSteps(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"stock":3,"per_user_limit":0}`)
	path := n.reserve("s", "李")
	n.call("GET "+path, "").has(`"user_id":"李"`, `"quantity":1`, `"status":"held"`, `"reference":null`)
	n.call("POST /v1/sales/s/reservations", `{"user_id":"bob","quantity":3}`).refused(409, "sold_out").has(`"remaining":2`)

	later := time.Now().Add(10 * time.Minute).Truncate(time.Second)
	extended := n.call("POST "+path+"/extend", `{"expires_at":"`+later.In(time.FixedZone("", -3600)).Format(time.RFC3339)+`"}`).is(200)
	assert.Equal(t, later.UTC().Format("2006-01-02T15:04:05.000000Z"), extended.text("expires_at"))
	n.call("POST "+path+"/extend", `{"expires_at":"9999-01-01T00:00:00Z"}`).refused(422, "invalid_request")
	n.call("POST "+path+"/extend", `{}`).refused(422, "invalid_request")

	n.call("POST "+path+"/refund", "").refused(409, "wrong_status").has(`"reservation":{`)
	n.call("POST "+path+"/confirm", `{"reference":"pay-1"}`).is(200).has(`"status":"confirmed"`, `"reference":"pay-1"`)
	n.call("POST "+path+"/confirm", `{"reference":"pay-2"}`).refused(409, "reference_mismatch")
	n.call("POST "+path+"/refund", `{"quantity":2}`, headerKey, "k").refused(409, "exceeds_order")
	n.call("POST "+path+"/refund", `{}`).is(200).has(`"status":"refunded"`)
	n.call("POST /v1/sales/s/reservations", `{"user_id":"bob","quantity":3,"confirm":true}`).is(201).has(`"expires_at":null`)

	n.await("/v1/sales/s/stock", `"state":"sold_out"`)
	n.call("GET /v1/sales/s/audit", "").has(`"ok":true,"findings":[]`, `"sold":3`)
	n.call("GET /v1/sales/s/segments", "").has(`"sold":3`, `"segment":9`, `"pool":0`)
}

func TestAKeyIsOneReservationBareQuotedOrInABatch(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"stock":2}`)
	const buy = "POST /v1/sales/s/reservations"
	first := n.call(buy, `{"user_id":42}`, headerKey, "k").is(201)
	assert.Empty(t, first.header.Get(headerReplayed))
	repeat := n.call(buy, `{"user_id":"42","quantity":1}`, "idempotency-key", `"k"`).is(201)
	assert.Equal(t, "true", repeat.header.Get(headerReplayed))
	assert.Equal(t, first.body, repeat.body)
	n.call(buy, `{"user_id":42,"confirm":true}`, headerKey, "k").refused(422, "idempotency_key_reused")
	n.call(buy, `{"user_id":43}`, headerKey, "").refused(422, "invalid_request")
	n.call(buy, `{"user_id":43}`, headerKey, "a", headerKey, "b").refused(422, "invalid_request")

	const batch = `{"purchases":[{"user_id":"a","quantity":1.5},{"user_id":42,"idempotency_key":"k"},{"user_id":42},{"user_id":"b"}]}`
	n.call(buy+"/batch", batch, headerKey, "k").refused(422, "invalid_request")
	var answer struct{ Results []json.RawMessage }
	require.NoError(t, json.Unmarshal([]byte(n.call(buy+"/batch", batch).is(200).body), &answer))
	require.Len(t, answer.Results, 4)
	assert.Contains(t, string(answer.Results[0]), `"status":422,"code":"invalid_request","detail":"quantity`)
	assert.JSONEq(t, `{"status":201,"replayed":true,"reservation":`+first.body+`}`, string(answer.Results[1]))
	assert.Contains(t, string(answer.Results[2]), `"status":409,"code":"limit_reached"`)
	assert.Contains(t, string(answer.Results[3]), `"user_id":"b"`)
	n.call(buy+"/batch", `{"purchases":[{"user_id":"c"},{"user_id":"d"}]}`).has(`"code":"sold_out"`, `"remaining":0`)

	assert.JSONEq(t, `{"sale_id":"s","reserved":2,"entered":0,"refused":{"idempotency_key_reused":1,"limit_reached":1,"sold_out":2}}`,
		n.call("GET /v1/sales/s/activity", "").body)
	n.call("GET /metrics", "").has(
		`flashsale_http_purchases_total{outcome="replayed"} 2`,
		`flashsale_http_requests_total{code="ok",route="POST /v1/sales/{sale}/reservations"} 2`,
		`flashsale_http_requests_total{code="invalid_request",route="POST /v1/sales/{sale}/reservations"} 2`,
		`flashsale_http_request_duration_seconds_count{route="POST /v1/sales/{sale}/reservations/batch"} 3`,
	)
}

func batchOf(size int) string {
	items := make([]string, size)
	for i := range items {
		items[i] = fmt.Sprintf(`{"user_id":"buyer-%d"}`, i)
	}
	return `{"purchases":[` + strings.Join(items, ",") + `]}`
}

func TestListsArePagedAndFiltered(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("a", `{"stock":1000}`)
	n.createSale("b", `{"stock":1}`)
	n.call("POST /v1/sales/a/reservations/batch", batchOf(150)).is(200)
	n.call("POST "+n.reserve("b", "a&b=c é")+"/cancel", "").is(200)
	n.await("/v1/orders?sale_id=&status=cancelled&limit=&cursor=&user_id="+url.QueryEscape("a&b=c é"), `"sale_id":"b"`)

	first := n.call("GET /v1/orders?sale_id=a", "")
	assert.Equal(t, 100, strings.Count(first.body, `"user_id"`))
	rest := n.call("GET /v1/orders?sale_id=a&cursor="+url.QueryEscape(first.text("next_cursor")), "").has(`"next_cursor":null`)
	assert.Equal(t, 50, strings.Count(rest.body, `"user_id"`))

	n.await("/v1/sales", `"id":"b"`)
	cursor := n.call("GET /v1/sales?limit=1", "").has(`"id":"a"`).text("next_cursor")
	n.call("GET /v1/sales?cursor="+url.QueryEscape(cursor), "").has(`{"sales":[{"id":"b"`, `"next_cursor":null`)

	for _, query := range []string{"limit=0", "limit=1001", "limit=x", "status=paid", "status=status_unspecified", "user_id=%00", "user_id=%ff", "sale_id=a.b", "sale_id=a&sale_id=b"} {
		name, _, _ := strings.Cut(query, "=")
		n.call("GET /v1/orders?"+query, "").refused(422, "invalid_request").has(name)
	}
}

func TestStockIsCachedUnderATagThatCoversItsState(t *testing.T) {
	t.Parallel()
	n := start(t)
	opens := time.Now().Add(time.Hour).UTC()
	n.createSale("s", `{"stock":2,"starts_at":"`+opens.Format(time.RFC3339Nano)+`"}`)
	const read = "GET /v1/sales/s/stock"
	etag := n.call(read, "").has(`"state":"scheduled"`).header.Get("ETag")
	for _, known := range []string{etag, `"other", W/` + etag, "*"} {
		unchanged := n.call(read, "", "If-None-Match", known).is(304)
		assert.Equal(t, etag, unchanged.header.Get("ETag"))
		assert.Equal(t, "public, max-age=1", unchanged.header.Get("Cache-Control"))
	}
	assert.Equal(t, etag, n.call("HEAD /v1/sales/s/stock", "").is(200).header.Get("ETag"))

	// No event marks the opening: only the clock moves.
	opened, err := n.server.stockPage("s", opens)
	require.NoError(t, err)
	assert.Contains(t, string(opened.body), `"state":"open"`)
	assert.NotEqual(t, etag, opened.etag)

	n.call("POST /v1/sales/s/adjustments", `{"delta":1}`).is(200)
	n.await("/v1/sales/s/stock", `"remaining":3`)
	n.call(read, "", "If-None-Match", etag).is(200)
}

func TestProjectionsAreListedAndRebuilt(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.call("POST /v1/projections/orders/rebuild", "").is(202)
	n.call("GET /v1/log", "").is(200).has(`{"format":3,"newest_format":3,"recovering":false,"recovery_steps":[]}`)
	n.call("GET /v1/projections", "").has(`"name":"orders"`, `"name":"stock"`)
	n.call("POST /v1/projections/%ff/rebuild", "").refused(404, "not_found")
}

func TestReadinessFailsOnlyWithAVitalCheck(t *testing.T) {
	t.Parallel()
	var logFails atomic.Bool
	n := start(t, withKeys, func(config *Config, _ *limits) {
		config.Checks = []Check{
			{Name: "kafka", Run: func(context.Context) error { return errors.New("broker-7 is down") }},
			{Name: "log", Vital: true, Run: func(context.Context) error {
				if logFails.Load() {
					panic("disk full")
				}
				return nil
			}},
		}
	})
	n.call("GET /readyz", "").is(200).has(`{"name":"kafka","vital":false,"ok":false,"error":"broker-7 is down"}`)
	n.as("").call("GET /readyz", "").is(200).has(`{"name":"kafka","vital":false,"ok":false,"error":null}`)
	logFails.Store(true)
	n.call("GET /readyz", "").refused(503, "busy").has(`"ready":false`, `failing: log`, `"name":"kafka"`, "disk full")
	n.call("GET /healthz", "").is(200)
}

func TestTheDashboardIsServedUnderAStrictPolicy(t *testing.T) {
	t.Parallel()
	n := start(t)
	for path, contentType := range map[string]string{"/": "text/html", "/ui/product.html": "text/html", "/ui/app.js": "javascript", "/ui/base.css": "text/css"} {
		header := n.call("GET "+path, "").is(200).header
		assert.Contains(t, header.Get("Content-Type"), contentType)
		assert.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self'; style-src 'self';")
		n.call("GET "+path, "", "If-None-Match", header.Get("ETag")).is(304)
	}
	n.call("GET /ui/dashboard.go", "").refused(404, "not_found")
	assert.Equal(t, string(openAPI), n.call("GET /openapi.yaml", "").body)
}

func TestTheSalesRememberedAreBounded(t *testing.T) {
	t.Parallel()
	sales := cache.New[string, *int](salesRemembered)
	for i := range 3 * salesRemembered {
		*entryOf(sales, strconv.Itoa(i)) = i
	}
	assert.LessOrEqual(t, sales.Len(), 2*salesRemembered)
	assert.Equal(t, 3*salesRemembered-1, *entryOf(sales, strconv.Itoa(3*salesRemembered-1)))
}
