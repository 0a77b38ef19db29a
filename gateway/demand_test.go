package gateway

import (
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"flashsale/actors"
)

func TestDemandHasTheRefusalsOfTheEngineAndOfTheRateLimit(t *testing.T) {
	t.Parallel()
	const buy = "POST /v1/sales/s/reservations"
	n := start(t, withKeys, func(config *Config, _ *limits) {
		engine, err := actors.Start(t.Context(), actors.Config{Store: config.Log, DemandInterval: 20 * time.Millisecond})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, engine.Close()) })
		config.Engine, config.Access.BuyerRate = engine, 0.001
	})
	n.createSale("s", `{"items":[{"id":"a","stock":1},{"id":"b","stock":0}]}`)
	require.JSONEq(t, `{"sale_id":"s","refusals":{},"items":[{"id":"a","refusals":{}},{"id":"b","refusals":{}}],"step_seconds":5,"series":[]}`,
		n.call("GET /v1/sales/s/demand", "").is(200).body)

	ann := n.as(token(t, nil))
	ann.call(buy, `{"item":"a"}`).is(201)
	ann.call(buy, `{"item":"a"}`).refused(429, "rate_limited")
	// None of these three is a purchase that was turned away.
	ann.call("GET /v1/sales/s/reservations", "").refused(429, "rate_limited")
	n.as(token(t, jwt.MapClaims{"sales": "other"})).call(buy, `{"item":"a"}`).refused(429, "rate_limited")
	n.call(buy, `{"user_id":"bob","item":"c"}`).refused(422, "invalid_request")
	n.call(buy+"/batch", `{"purchases":[{"user_id":"ann","item":"a"},{"user_id":"bob","item":"b"}]}`).is(200)

	n.await("/v1/sales/s/demand", `"refusals":{"limit_reached":1,"rate_limited":1,"sold_out":1},`+
		`"items":[{"id":"a","refusals":{"limit_reached":1}},{"id":"b","refusals":{"sold_out":1}}],"step_seconds":5,"series":[{"at":"`)
	n.call("GET /v1/sales/unknown/demand", "").refused(404, "not_found")
}
