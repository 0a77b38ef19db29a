package gateway

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests send what the usual libraries of other languages write when nobody configures them.

func TestEveryTimeFieldTakesWhatDateLibrariesWrite(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("held", `{"stock":10,"per_user_limit":0,"hold_seconds":3600}`)
	at := time.Now().Add(2 * time.Hour).Truncate(time.Minute).UTC()
	local, want := at.In(time.FixedZone("", 3600)), at.Format(`_at":"2006-01-02T15:04:05.000000Z"`)
	for i, value := range []string{
		local.Format(`"2006-01-02T15:04Z07:00"`),
		local.Format(`"2006-01-02 15:04:05 -0700"`),
		local.Format(`{"date":"2006-01-02 15:04:05.000000","timezone_type":`) + `1,"timezone":"+01:00"}`,
		at.Format(`{"date":"2006-01-02 15:04:05.000000","timezone_type":`) + `3,"timezone":"UTC"}`,
	} {
		n.call(fmt.Sprint("PUT /v1/sales/s", i), `{"stock":1,"starts_at":`+value+`}`).is(201).has(`"starts` + want)
		n.call("PATCH /v1/sales/held", `{"ends_at":`+value+`}`).is(200).has(`"ends` + want)
		n.call("POST "+n.reserve("held", "ann")+"/extend", `{"expires_at":`+value+`}`).is(200).has(`"expires` + want)
	}
	for value, cause := range map[string]string{
		`"2031-03-01T10:00"`: "offset", `1930122000.000000000`: "seconds or milliseconds", `[2031,3,1,10,0]`: "offset", `{}`: "offset",
		`{"date":"2031-03-01 10:00:00.000000","timezone_type":3,"timezone":"Europe/Berlin"}`: "offset",
	} {
		n.call("PATCH /v1/sales/held", `{"starts_at":`+value+`}`).refused(422, "invalid_request").has("starts_at", cause)
	}
}

func TestAnEmptyListIsPHPsEmptyObject(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	n.createSale("s", `{"stock":10,"per_user_limit":0,"metadata":[]}`)
	n.call("PATCH /v1/sales/s", `{"metadata":{"k":"v"}}`).is(200)
	n.call("PATCH /v1/sales/s", `[]`).is(200).has(`"metadata":{"k":"v"}`)
	n.call("PATCH /v1/sales/s", `{"metadata":[]}`).is(200).has(`"metadata":{}`)
	paid := "POST " + n.reserve("s", "ann")
	n.call(paid+"/confirm", `[]`).is(200)
	n.call(paid+"/refund", `[1]`).refused(422, "invalid_request")
	n.call(paid+"/refund", `[]`).is(200).has(`"refunded"`)
	for _, nothing := range []string{`[]`, `null`} {
		n.as(token(t, nil)).call("POST /v1/sales/s/reservations", nothing).is(201)
	}
}

func TestAShopsNumbersMayBeIntegers(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"stock":10,"per_user_limit":0}`)
	n.call("POST "+n.reserve("s", "ann")+"/confirm", `{"reference":12345678901234567890}`).is(200).has(`"reference":"12345678901234567890"`)
	n.call("POST /v1/sales/s/reservations", `{"user_id":"ann","reference":"9"}`, "Idempotency-Key", "7").is(201)
	n.call("POST /v1/sales/s/reservations/batch", `{"purchases":[{"user_id":"ann","reference":9,"idempotency_key":7}]}`).has(`"replayed":true`)
	n.call("POST /v1/sales/s/reservations", `{"user_id":"ann","reference":1.2e19}`).refused(422, "invalid_request").has("reference")
}

func TestAFilterIsReadOrRefusedButNotDropped(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"stock":10}`)
	n.reserve("s", "ann")
	n.await("/v1/orders", `"ann"`)
	n.call("GET /v1/orders?status=HELD&limit=10.0&_=1700000000", "").is(200).has(`"ann"`)
	n.call("GET /v1/events?follow=False", "").is(200)
	for _, query := range []string{"orders?status%5B%5D=confirmed", "orders?status[0]=confirmed", "orders?userId=bob", "events?SaleId=t", "sales?Limit=1"} {
		n.call("GET /v1/"+query, "").refused(422, "invalid_request").has("must be spelt")
	}
}

func TestTokensAsJWTLibrariesWriteThem(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	n.createSale("s", `{"stock":100,"per_user_limit":0}`)
	const buy, dotNetName = "POST /v1/sales/s/reservations", "http://www.w3.org/2001/04/xmldsig-more#hmac-sha"
	for name, method := range map[string]*jwt.SigningMethodHMAC{
		"HS384": jwt.SigningMethodHS384, "HS512": jwt.SigningMethodHS512,
		dotNetName + "256": jwt.SigningMethodHS256, dotNetName + "384": jwt.SigningMethodHS384, dotNetName + "512": jwt.SigningMethodHS512,
	} {
		named := &jwt.SigningMethodHMAC{Name: name, Hash: method.Hash}
		n.as(sign(t, named, []byte(buyerSecret), nil)).call(buy, `{}`).is(201)
		n.as(sign(t, named, []byte("another shop's secret"), nil)).call(buy, `{}`).is(401)
	}
	for _, name := range []string{"HS512", "RS256", "none", dotNetName + "512"} {
		mislabelled := &jwt.SigningMethodHMAC{Name: name, Hash: jwt.SigningMethodHS256.Hash}
		n.as(sign(t, mislabelled, []byte(buyerSecret), nil)).call(buy, `{}`).is(401)
	}
	now := time.Now().Unix()
	for _, claims := range []jwt.MapClaims{
		{"aud": []string{"flashsale"}}, {"exp": float64(now) + 3600.25}, {"jti": 7, "iss": 1}, {"sales": "s"}, {"sales": []any{42, "s"}},
		{"nbf": now + 30, "iat": now + 30},
	} {
		n.as(token(t, claims)).call(buy, `{}`).is(201)
	}
	for _, sales := range []any{"other", "", 42, []int{42}} {
		n.as(token(t, jwt.MapClaims{"sales": sales})).call(buy, `{}`).refused(403, "forbidden")
	}
}

func TestRequestsAsHTTPLibrariesFrameThem(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"stock":10,"per_user_limit":0}`)
	const buy, body = "POST /v1/sales/s/reservations HTTP/1.1\r\nHost: localhost\r\n", `{"user_id":"ann"}`
	const sized = "Content-Length: 17\r\n\r\n" + body
	for _, rest := range []string{
		"Cookie: " + strings.Repeat(`cart={"name":"Zoë"}; `, 1200) + "\r\n" + sized,
		"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAAAAIAAAAB\r\n" + sized,
		"Content-Type: application/x-www-form-urlencoded\r\n" + sized,
		"transfer-encoding: chunked\r\n\r\n11\r\n" + body + "\r\n0\r\n\r\n",
	} {
		w := n.dial(buy + rest)
		id := w.read().is(201).text("id")
		w.write("POST /v1/reservations/" + id + "/cancel HTTP/1.1\r\nHost: localhost\r\n\r\n").read().is(200)
	}
}

func TestAPreflightAllowsTheHeadersThatTracingAdds(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys).as("")
	const asked = "authorization,baggage,newrelic,sentry-trace,traceparent,tracestate,x-b3-traceid,x-datadog-trace-id,x-requested-with"
	for _, path := range []string{"/v1/sales/s/reservations", "/v1/sales/s/stock", "/v1/reservations/r", "/v1/reservations/r/cancel"} {
		header := n.call("OPTIONS "+path, "", "Origin", "https://shop.example", "Access-Control-Request-Headers", asked).is(204).header
		allowed := strings.Split(strings.ReplaceAll(header.Get("Access-Control-Allow-Headers"), " ", ""), ",")
		assert.Subset(t, allowed, strings.Split(asked, ","), path)
		require.Empty(t, header.Get("Access-Control-Allow-Credentials"))
	}
}
