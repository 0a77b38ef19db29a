package gateway

import (
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	dropTerms = `{"items":[{"id":"US 9.5","stock":3,"name":"Nine and a half","metadata":{"sku":"S-95"}},{"id":42,"stock":2},{"id":"socks","stock":9}],
		"per_user_limit":6,"limits":[{"items":["US 9.5",42],"per_user":3}]}`
	buyInDrop = "POST /v1/sales/drop/reservations"
)

func (r reply) path() string {
	r.t.Helper()
	return "/v1/reservations/" + r.text("id")
}

func TestACartIsTakenWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.call("PUT /v1/sales/drop", dropTerms).is(201).has(`"stock":14,`, `"limits":[{"items":["US 9.5","42"],"per_user":3}]`,
		`"items":[{"id":"US 9.5","stock":3,"name":"Nine and a half","metadata":{"sku":"S-95"},"price":null,"per_user_limit":0,"starts_at":null,"ends_at":null},{"id":"42","stock":2,`)
	n.call("PUT /v1/sales/drop", dropTerms).is(200)
	live := n.open("/v1/sales/drop/stock/live")

	n.call(buyInDrop, `{"user_id":"ann","lines":[{"item":"socks"},{"item":42},{"item":"socks","quantity":2}],"metadata":{"cart":"7"}}`).is(201).
		has(`"quantity":4,`, `"lines":[{"item":"42","quantity":1},{"item":"socks","quantity":3}]`, `"metadata":{"cart":"7"}`)
	n.call(buyInDrop, `{"user_id":"bob","lines":[{"item":"socks"},{"item":"42","quantity":2}]}`).refused(409, "sold_out").has(`"remaining":1,"item":"42"`)
	n.call(buyInDrop, `{"user_id":"ann","item":"US 9.5","quantity":3,"confirm":true}`).refused(409, "limit_reached")
	n.call(buyInDrop, `{"user_id":"bob","lines":[{"item":"socks"},{"item":"hat"}]}`).refused(422, "invalid_request").has("lines[1]")
	n.call(buyInDrop, `{"user_id":"bob"}`).refused(422, "invalid_request").has("item")
	n.call(buyInDrop+"?quantity=1", `{"user_id":"bob","lines":[{"item":"socks","quantity":2}]}`).refused(422, "invalid_request")
	n.call(buyInDrop+"/batch", `{"purchases":[{"user_id":"cat","lines":[{"item":"US 9.5"},{"item":"socks"}],"confirm":true},
		{"user_id":"dan","item":42,"quantity":2},{"user_id":"eve","lines":[{"item":"socks"},{}]}]}`).is(200).
		has(`"lines":[{"item":"US 9.5","quantity":1},{"item":"socks","quantity":1}]`, `"remaining":1,"item":"42"`, "lines[1]: item is required")
	n.call("POST /v1/sales/drop/adjustments", `{"item":42,"delta":5}`).is(200).has(`"total":19`)

	const open = `"state":"open","per_user_limit":0,"starts_at":null,"ends_at":null`
	const items = `"items":[{"id":"US 9.5","name":"Nine and a half","total":3,"remaining":2,"held":0,"sold":1,"waiting":0,"price":null,` + open + `},` +
		`{"id":"42","name":"","total":7,"remaining":6,"held":1,"sold":0,"waiting":0,"price":null,` + open + `},` +
		`{"id":"socks","name":"","total":9,"remaining":5,"held":3,"sold":1,"waiting":0,"price":null,` + open + `}]`
	n.await("/v1/sales/drop/stock", items)
	for message := ""; !strings.Contains(message, items); {
		var err error
		message, err = live.ReadString('\n')
		require.NoError(t, err)
	}
}

func TestABuyerChangesOnlyTheirOwnHoldAndSeesNoMetadata(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	n.createSale("drop", dropTerms)
	ann, bob := n.as(token(t, nil)), n.as(token(t, jwt.MapClaims{"sub": "bob"}))
	const purchase = `{"user_id":"ann","item":"US 9.5","quantity":2,"metadata":{"risk":"high"}}`
	first := n.call(buyInDrop, purchase, headerKey, "k").is(201)
	hold := first.path()

	bob.call("PATCH "+hold, `{"quantity":1}`).refused(404, "not_found")
	n.as(token(t, jwt.MapClaims{"sales": "other"})).call("PATCH "+hold, `{"quantity":1}`).refused(403, "forbidden")
	ann.call(buyInDrop, purchase).refused(403, "forbidden")
	for _, answer := range []reply{
		ann.call("GET "+hold, "").is(200).has(`"quantity":2,`),
		ann.call(buyInDrop, `{"item":"US 9.5","quantity":2}`, headerKey, "k"),
		ann.call("PATCH "+hold, `{"item":42}`).is(200).has(`"lines":[{"item":"42","quantity":2}]`, first.text("expires_at")),
		ann.call("PATCH "+hold, `{"quantity":3}`).refused(409, "sold_out").has(`"item":"42"`),
		ann.call("PATCH "+hold, `{"lines":[{"item":"socks"},{"item":42}]}`).is(200).has(`"quantity":2,`),
		ann.call("POST "+hold+"/cancel", "").is(200),
		ann.call("PATCH "+hold, `{"lines":[{"item":"socks"}]}`).refused(409, "wrong_status").has(`"reservation":`),
	} {
		assert.NotContains(t, answer.body, "risk")
	}
	n.call("GET "+hold, "").has(`"metadata":{"risk":"high"}`)

	preflight := n.as("").call("OPTIONS "+hold, "", "Origin", "https://shop.example", "Access-Control-Request-Method", "PATCH").is(204)
	assert.Equal(t, "GET, PATCH", preflight.header.Get("Access-Control-Allow-Methods"))
}

func TestAnOrderIsRefundedInParts(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("drop", dropTerms)
	refund := "POST " + n.call(buyInDrop, `{"user_id":"ann","confirm":true,"lines":[{"item":42},{"item":"socks","quantity":3}]}`).is(201).path() + "/refund"
	const part = `{"lines":[{"item":"socks"}]}`
	n.call(refund, part).refused(422, "invalid_request").has(headerKey)
	n.call(refund, part, headerKey, `""`).refused(422, "invalid_request").has(headerKey)
	for range 2 {
		n.call(refund, part, headerKey, "a").is(200).has(`"quantity":3,"status":"confirmed"`, `"refunded_quantity":1`)
	}
	n.call(refund, `{"lines":[{"item":"socks","quantity":3}]}`, headerKey, "b").refused(409, "exceeds_order")
	n.call(refund+"?restock=true", `{"restock":false}`).refused(422, "invalid_request")
	n.call(refund, `{"restock":false}`, headerKey, `""`).is(200).has(`"status":"refunded"`, `"refunded_quantity":4`)
	n.await("/v1/sales/drop/stock", `"total":14,"remaining":11,"held":0,"sold":3`)
}

func TestALatePaymentRetakesItsUnitsInAnEndedSale(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"stock":1,"hold_seconds":1}`)
	hold := n.reserve("s", "ann")
	n.await(hold, `"status":"expired"`)
	n.call("POST /v1/sales/s/end", "").is(200)
	n.call("POST "+hold+"/confirm", `{"retake":false}`).refused(409, "hold_expired")
	n.call("POST "+hold+"/confirm", `{"retake":true,"reference":"p"}`).is(200).has(`"status":"confirmed","reference":"p"`)
}

func TestTermsChangeInMidSale(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("drop", dropTerms)
	const purchase = `{"user_id":"ann","item":"socks","quantity":2}`
	n.call("POST /v1/sales/drop/pause", "").is(200).has(`"paused":true`)
	n.call(buyInDrop, purchase).refused(409, "paused")
	n.call("POST /v1/sales/drop/resume", "{}").is(200).has(`"paused":false`)

	n.call("PATCH /v1/sales/drop", `{"per_user_limit":1,"hold_seconds":10,"max_hold_seconds":99,"limits":null,"items":[{"id":"hat"},{"id":42,"name":"EU 42"}]}`).
		is(200).has(`"per_user_limit":1,"hold_seconds":10,"max_hold_seconds":99`, `"limits":[]`, `{"id":"42","stock":2,"name":"EU 42"`, `{"id":"hat","stock":0,`)
	n.call(buyInDrop, purchase).refused(409, "limit_reached")
	n.await("/v1/sales/drop/stock", `{"id":"hat","name":"","total":0,`)
	n.call("PATCH /v1/sales/drop", `{"items":[{"id":42,"stock":9}]}`).refused(422, "invalid_request")
	n.call("PATCH /v1/sales/drop", `{"clear_max_hold_seconds":true,"starts_at":"2999-01-01T00:00:00Z"}`).is(200).has(`"max_hold_seconds":30`)

	ended := n.call("POST /v1/sales/drop/end", "").is(200)
	assert.Equal(t, ended.body, n.call("POST /v1/sales/drop/end", "").is(200).body)
	n.call(buyInDrop, purchase).refused(409, "ended")
}

func TestOnlyTheShopGivesEarlyAccess(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	n.createSale("drop", `{"stock":99,"per_user_limit":0,"starts_at":"2999-01-01T00:00:00Z","early_starts_at":"`+time.Now().Format(time.RFC3339)+`"}`)
	n.call(buyInDrop, `{"user_id":"ann"}`).refused(409, "not_started")
	n.call(buyInDrop, `{"user_id":"ann","early":true}`).is(201)
	n.as(token(t, nil)).call(buyInDrop, `{"early":true}`).refused(403, "forbidden")
	for _, claim := range []any{true, "true", "True", 1} {
		n.as(token(t, jwt.MapClaims{"early": claim})).call(buyInDrop, `{"early":false}`).is(201)
	}
	for _, claim := range []any{nil, false, "false", 0, "", []bool{true}} {
		n.as(token(t, jwt.MapClaims{"early": claim})).call(buyInDrop, "").refused(409, "not_started")
	}
}
