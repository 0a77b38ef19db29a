package gateway

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryRouteOfAPurgedSaleIsGone(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	n.createSale("s", `{"stock":5}`)
	n.createSale("other", `{"stock":5}`)
	order, hold := n.reserve("s", "ann"), n.reserve("s", "bob")
	n.call("POST "+order+"/confirm", "").is(200)
	n.call("DELETE /v1/sales/unknown", "").refused(404, "not_found")
	n.call("DELETE /v1/sales/s", "").refused(409, "sale_in_use").has("not ended")
	n.call("POST /v1/sales/s/end", "").is(200)
	n.call("DELETE /v1/sales/s", "").refused(409, "sale_in_use").has("holds")
	n.finish("s", hold)
	live := n.open("/v1/sales/s/stock/live")
	assert.JSONEq(t, `{"sale_id":"s"}`, n.call("DELETE /v1/sales/s", "").is(202).body)
	n.await("/v1/sales/s/stock", `"gone"`) // On a loaded machine, the views may need more than the purge waits.

	bodies := map[string]string{
		"PUT /v1/sales/{sale}":                     `{"stock":5}`,
		"PATCH /v1/sales/{sale}":                   `{"name":"n"}`,
		"POST /v1/sales/{sale}/adjustments":        `{"delta":1}`,
		"POST /v1/sales/{sale}/draw":               `{"signature":"ab"}`,
		"POST /v1/sales/{sale}/reservations":       `{"user_id":"ann"}`,
		"POST /v1/sales/{sale}/reservations/batch": `{"purchases":[{"user_id":"ann"}]}`,
		"PATCH /v1/reservations/{id}":              `{"quantity":1}`,
		"POST /v1/reservations/{id}/extend":        `{"expires_at":"2001-01-01T00:00:00Z"}`,
	}
	for _, r := range n.server.routes {
		if name := r.method + " " + r.path; r.parameter == "sale" || r.parameter == "id" {
			line := strings.NewReplacer("{sale}", "s", "/v1/reservations/{id}", order).Replace(name)
			if name == "GET /v1/sales/{sale}/reservations" {
				line += "?user_id=ann"
			}
			answer := n.call(line, bodies[name])
			assert.Equal(t, 410, answer.status, "%s: %s", name, answer.body)
		}
	}
	n.as(token(t, nil)).call("GET "+order, "").refused(410, "gone")
	n.report(order, `{"reservation_id":"ID","outcome":"refunded"}`).refused(410, "gone")
	n.call("GET /v1/orders?sale_id=s", "").refused(410, "gone")
	_, err := io.Copy(io.Discard, live)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF, "the live stream is cut")
	n.reserve("other", "ann")
}
