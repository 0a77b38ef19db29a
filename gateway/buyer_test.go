package gateway

import (
	"encoding/json"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// listed is the paths of a page of reservations, and its cursor.
func (r reply) listed() (paths []string, cursor string) {
	r.t.Helper()
	var page struct{ Reservations []struct{ ID string } }
	require.NoError(r.t, json.Unmarshal([]byte(r.is(200).body), &page))
	for _, reservation := range page.Reservations {
		paths = append(paths, "/v1/reservations/"+reservation.ID)
	}
	return paths, r.text("next_cursor")
}

func TestABuyerListsTheirOwnReservationsOnly(t *testing.T) {
	t.Parallel()
	const list, buy = "GET /v1/sales/s/reservations", "POST /v1/sales/s/reservations"
	n := start(t, withKeys)
	shop, ann := n.as(shopKey), n.as(token(t, nil))
	n.createSale("s", `{"stock":3,"segments":1,"per_user_limit":0,"waiting_list":true}`)
	assert.JSONEq(t, `{"reservations":[],"next_cursor":null}`, ann.call(list, "").is(200).body)
	first := shop.call(buy, `{"user_id":"ann","metadata":{"margin":"40%"}}`).is(201).path()
	shop.reserve("s", "bob")
	second := ann.reserve("s", "ann")
	shop.call(buy, `{"user_id":"bob","wait":true}`).is(201)
	entry := ann.call(buy, `{"wait":true}`).is(201).path()

	own := ann.call(list, "", "Origin", "https://shop.example")
	paths, cursor := own.listed()
	assert.Equal(t, []string{entry, second, first}, paths)
	assert.Empty(t, cursor)
	assert.NotContains(t, own.body, "margin")
	assert.Equal(t, "*", own.header.Get("Access-Control-Allow-Origin"))
	ann.await("/v1/sales/s/reservations?user_id=ann", `"ahead":1`)
	shop.call(list+"?user_id=ann", "").has("margin")

	paths, cursor = ann.call(list+"?limit=2", "").listed()
	assert.Equal(t, []string{entry, second}, paths)
	paths, _ = ann.call(list+"?cursor="+cursor, "").listed()
	assert.Equal(t, []string{first}, paths)
	shop.call(list+"?user_id=bob&cursor="+cursor, "").refused(409, "cursor_invalid")

	ann.call(list+"?user_id=bob", "").refused(403, "forbidden")
	n.as(token(t, jwt.MapClaims{"sales": "other"})).call(list, "").refused(403, "forbidden")
	for _, query := range []string{"", "?user_id=", "?userId=ann"} {
		shop.call(list+query, "").refused(422, "invalid_request").has("user_id")
	}
	ann.call("GET /v1/sales/unknown/reservations", "").refused(404, "not_found")
}

func TestACallerLearnsTheirRoles(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	for key, want := range map[string]string{
		adminKey:                           `{"roles":["admin"],"name":"admin-1","user_id":null}`,
		shopKey:                            `{"roles":["shop"],"name":"shop-1","user_id":null}`,
		token(t, jwt.MapClaims{"sub": 42}): `{"roles":["buyer"],"name":"buyer","user_id":"42"}`,
	} {
		assert.JSONEq(t, want, n.as(key).call("GET /v1/me", "").is(200).body)
	}
	start(t).call("GET /v1/me", "").has(`"roles":["admin"],"name":null`)
}

func TestAPageLearnsTheTermsAndTheTimeFromTheStock(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"name":"Boots","items":[{"id":9,"stock":1}],"per_user_limit":2,"limits":[{"items":[9],"per_user":1}],`+
		`"metadata":{"margin":"40%"},"draw_opens_at":"2997-01-01T00:00:00Z","early_starts_at":"2998-01-01T00:00:00Z",`+farStart+`}`)
	stock := n.call("GET /v1/sales/s/stock", "").has(`"name":"Boots"`, `"per_user_limit":2`, `"limits":[{"items":["9"],"per_user":1}]`,
		`"waiting_list":true`, `"draw_opens_at":"2997-`, `"early_starts_at":"2998-`)
	assert.NotContains(t, stock.body, "margin")
	for _, route := range []string{"stock", "stock/live", "draw"} {
		header := n.call("GET /v1/sales/s/"+route, "", "Origin", "https://shop.example").is(200).header
		assert.Contains(t, header.Get("Access-Control-Expose-Headers"), "Date, Age", route)
		date, err := http.ParseTime(header.Get("Date"))
		require.NoError(t, err, route)
		assert.WithinDuration(t, time.Now(), date, time.Minute)
	}
	n.call("PATCH /v1/sales/s", `{"name":"Wellingtons"}`).is(200)
	n.await("/v1/sales/s/stock", "Wellingtons")
}

func TestATokenGetsNoMoreOnceTwentyReservationsHaveEndedUnpaid(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	shop, ann := n.as(shopKey), n.as(token(t, nil))
	for sale, terms := range map[string]string{
		"holds": `{"stock":1,"segments":1}`,
		"line":  `{"stock":0,"waiting_list":true}`,
		"draw":  `{"stock":1,"draw_opens_at":"2001-01-01T00:00:00Z",` + farStart + `}`,
	} {
		n.createSale(sale, terms)
		buy := "POST /v1/sales/" + sale + "/reservations"
		for i := range 20 {
			made := ann.call(buy, `{"wait":true}`, "Idempotency-Key", strconv.Itoa(i)).is(201).path()
			ann.call("POST "+made+"/cancel", "").is(200)
		}
		ann.call(buy, `{"wait":true}`).refused(409, "too_many_holds")
		ann.call(buy, `{"wait":true}`, "Idempotency-Key", "19").is(201).has(`"status":"cancelled"`)
		other := n.as(token(t, jwt.MapClaims{"sub": "bob"})).call(buy, `{"wait":true}`).is(201).path()
		shop.call("POST "+other+"/cancel", "").is(200)
		shop.call(buy, `{"user_id":"ann","wait":true}`).is(201)
	}
}
