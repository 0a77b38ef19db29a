package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/itemfile"
)

const adjustDrop = "POST /v1/sales/drop/adjustments"

func TestAnAdjustmentsLinesAreCheckedAsAWhole(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("drop", dropTerms)
	n.createSale("plain", `{"stock":1}`)
	for body, cause := range map[string]string{
		`{"lines":[]}`: "lines is empty",
		`{"lines":[{"item":"socks","delta":1}],"delta":1}`:                     "leave those out",
		`{"lines":[{"item":"socks","delta":1},{"item":42}]}`:                   "lines[1]: item and delta are required",
		`{"lines":[{"item":"socks","delta":0}]}`:                               "lines[0]: delta must be positive or negative",
		`{"lines":[{"item":"socks","quantity":1}]}`:                            "unknown field",
		`{"lines":[{"item":"socks","delta":1},{"item":"hat","delta":1}]}`:      "lines[1].item",
		`{"lines":[{"item":"socks","delta":1},{"item":"socks","delta":-1}]}`:   "cancel each other out",
		`{"lines":[{"item":"socks","delta":999999990},{"item":42,"delta":1}]}`: "the most is",
	} {
		n.call(adjustDrop, body).refused(422, "invalid_request").has(cause)
	}
	n.call("POST /v1/sales/plain/adjustments", `{"lines":[{"item":"a","delta":1}]}`).refused(422, "invalid_request").has("has no items")
	n.call(adjustDrop, `{"lines":[{"item":"socks","delta":1},{"item":42,"delta":-2},{"item":"socks","delta":1}]}`).is(200).has(`"total":14`)
	n.await("/v1/events?types=StockAdjusted", `"lines":[{"item":"42","quantity":-2},{"item":"socks","quantity":2}]`)
}

func TestNewIDsThatLookAlikeAreRefused(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("drop", `{"items":[{"id":"TEE-M","stock":1},{"id":"café","stock":1}]}`)
	for id, cause := range map[string]string{
		`TEE-M `: "space around it", `\u00a0other`: "space around it", `other \u200b`: "space around it", `\u200b`: "no visible character",
		`tee-m`: "looks like", `TEE\u00ad-M`: "looks like", `TEE-M\ufe0f`: "looks like", `ＴＥＥ-M`: "looks like", `CAFE\u0301`: "looks like",
	} {
		n.call("PATCH /v1/sales/drop", `{"items":[{"id":"`+id+`"}]}`).refused(422, "invalid_request").has(cause)
		n.call("PUT /v1/sales/new", `{"items":[{"id":"TEE-M","stock":1},{"id":"café","stock":1},{"id":"`+id+`","stock":1}]}`).
			refused(422, "invalid_request").has(cause)
	}
	n.call("PATCH /v1/sales/drop", `{"items":[{"id":"cafe"},{"id":"TEE M"}]}`).is(200)
}

func TestTermsAndAdjustmentsMayBeLargerThanOtherBodies(t *testing.T) {
	t.Parallel()
	n := start(t)
	padded := func(body string, size int) string { return body + strings.Repeat(" ", size-len(body)) }
	for _, call := range []struct {
		line, body string
		status     int
	}{{"PUT /v1/sales/drop", dropTerms, 201}, {"PATCH /v1/sales/drop", `{"name":"Drop"}`, 200}, {adjustDrop, `{"item":42,"delta":1}`, 200}} {
		n.call(call.line, padded(call.body, maxCatalogueBytes), "Expect", "100-continue").is(call.status)
		n.dial(head(call.line, maxCatalogueBytes+1)+strings.Repeat(" ", 2*smallBytes)).read().refused(413, "too_large").has(fmt.Sprint(maxCatalogueBytes))
	}
	n.call("POST /v1/sales/drop/pause", padded("{}", maxBodyBytes)).is(200)
	n.call("POST /v1/sales/drop/resume", padded("{}", maxBodyBytes+1)).refused(413, "too_large")
	n.dial(head("POST /v1/items/preview", itemfile.MaxBytes+1)+strings.Repeat(" ", 2*smallBytes)).read().refused(413, "too_large")
}

func TestAFileOfItemsIsPreviewed(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("drop", dropTerms)
	n.createSale("plain", `{"stock":1}`)
	const preview, file = "POST /v1/items/preview?column=id=Code&", "Code;Stock;Price\nSOCKS;4;2,50\nhat;1;\n"
	n.call(preview+"currency=eur", file).is(200).has(`"columns":{"id":"Code","price":"Price","stock":"Stock"}`,
		`"items":[{"row":2,"id":"SOCKS","stock":4,"name":"","price":250,"per_user_limit":0}]`, `"bad_rows":[{"row":3,"detail":"Price (C3): it is empty`)
	n.call(preview+"currency=EUR&price=0", file).is(200).has(`"bad_rows":[]`)
	n.call(preview+"sale_id=drop", file).is(200).has(`"id":"socks"`, `the sale has no item \"hat\"`)
	n.call(preview+"sale_id=none", file).refused(404, "not_found")
	for query, cause := range map[string]string{
		"": "need a currency", "sale_id=plain": "has no items", "currency=euro": "ISO 4217", "currency=EUR&price=2.50": "whole number",
		"column=sku=Code": "id=HEADER", "column=id=Other": "named twice", "skip_bad_rows=true": "unknown query parameter",
	} {
		n.call(preview+query, file).refused(422, "invalid_request").has(cause)
	}
}

func TestABriefAnswerLeavesOutTheItemsAndKeepsTheSalesCounts(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"items":[{"id":"left-out","stock":2},{"id":"b","stock":3}],"limits":[{"items":["left-out"],"per_user":1}]}`)
	n.call("POST /v1/sales/s/reservations", `{"user_id":"ann","item":"b"}`).is(201)
	n.await("/v1/sales/s/stock?brief=true", `"state":"open","total":5,"remaining":4,"held":1`)
	for _, path := range []string{"/v1/sales", "/v1/sales/s", "/v1/sales/s/stock", "/v1/sales/s/demand"} {
		require.NotContains(t, n.call("GET "+path+"?brief=true", "").is(200).body, "left-out", path)
		n.call("GET "+path+"?brief=false", "").is(200).has("left-out")
		n.call("GET "+path+"?brief=very", "").refused(422, "invalid_request").has("true or false")
	}
	n.call("GET /v1/sales/s/demand?item=b", "").is(200).has(`"items":[{"id":"b","refusals":{}}]`)
	n.call("GET /v1/sales/s/demand?item=c", "").refused(422, "invalid_request").has(`no item \"c\"`)
	for _, route := range []string{"stock", "demand"} {
		n.call("GET /v1/sales/s/"+route+"?item=b&brief=true", "").refused(422, "invalid_request").has("give one")
	}

	version := func(query string) string {
		return n.call("GET /v1/sales/s"+query, "").is(200).header.Get("Terms-Version")
	}
	before := version("")
	require.Equal(t, before, version("?brief=true"))
	n.call("PATCH /v1/sales/s", `{"items":[{"id":"b","name":"Bee"}]}`).is(200)
	require.NotEqual(t, before, version("?brief=true"))
}
