package gateway

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoWriteIgnoresWhatWouldChangeIt(t *testing.T) {
	t.Parallel()
	bodies := map[string]string{
		"PUT /v1/sales/{sale}":                     `{"stock":100,"per_user_limit":0}`,
		"PATCH /v1/sales/{sale}":                   `{"name":"n"}`,
		"POST /v1/sales/{sale}/adjustments":        `{"delta":1}`,
		"POST /v1/sales/{sale}/draw":               realRound,
		"POST /v1/sales/{sale}/reservations":       `{"user_id":"ann"}`,
		"POST /v1/sales/{sale}/reservations/batch": `{"purchases":[{"user_id":"ann"}]}`,
		"PATCH /v1/reservations/{id}":              `{"quantity":1}`,
		"POST /v1/reservations/{id}/extend":        `{"expires_at":"2001-01-01T00:00:00Z"}`,
	}
	queries := []string{"qty=1", "amount=5", "restock=false", "dry_run", "retake", "early", "dryRun=true", "Quantity=2", "quantity[]=2", "idempotency-key=k"}
	for ref, schema := range requestSchemas() {
		for field := range schema.Properties {
			// An item's id alone asks for nothing, and trackers use the name. Signed URLs have a signature.
			if field != "id" && field != "signature" && !strings.HasSuffix(ref, "/Payment") {
				queries = append(queries, field+"=7")
			}
		}
	}
	n := start(t)
	for i, r := range n.server.routes {
		if r.method == http.MethodGet || r.path == "/v1/payments" || r.readsQuery { // Those take other fields, and have tests of their own.
			continue
		}
		sale := strconv.Itoa(i)
		n.createSale(sale, bodies["PUT /v1/sales/{sale}"])
		name, reservation := r.method+" "+r.path, n.reserve(sale, "ann")
		if strings.HasSuffix(name, "/refund") {
			n.call("POST "+reservation+"/confirm", "").is(200)
		}
		if r.method == http.MethodDelete {
			n.finish(sale, reservation)
		}
		line := strings.NewReplacer("{sale}", sale, "/v1/reservations/{id}", reservation, "{name}", "stock").Replace(name)
		if strings.HasSuffix(name, "/draw") {
			line = "POST " + n.awaitingRealRound() + "/draw"
			n.call(line+"?signature=ab", realRound).refused(422, "invalid_request").has("signature")
		}
		before := n.call("GET "+reservation, "").body
		for _, query := range queries {
			parameter, _, _ := strings.Cut(query, "=")
			n.call(line+"?utm_source=mail&"+query, bodies[name]).refused(422, "invalid_request").has(parameter)
		}
		n.call(line, `{"units":1}`).refused(422, "invalid_request").has("units")
		require.Equal(t, before, n.call("GET "+reservation, "").body, name)

		harmless := n.call(line+"?_=1700000000&1700000000&t=1&cb=x&utm_source=mail&gclid=a&trace_id=b&quantity=", bodies[name])
		require.Less(t, harmless.status, 300, "%s: %s", name, harmless.body)
	}
}

func TestAParameterMayRepeatTheBody(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"stock":10}`)
	n.call("POST /v1/sales/s/reservations?user_id=ann&quantity=1&quantity=2", `{"user_id":"ann","quantity":1}`).is(422)
	n.call("POST /v1/sales/s/reservations?user_id=ann&quantity=1", `{"user_id":"ann","quantity":1}`).is(201)
	n.call("POST /v1/sales/s/reservations?userId=bob&quantity=1&dry_run=false&idempotency_key=k", `{"user_id":"bob"}`, "Idempotency-Key", "k").is(201)
	n.call("POST "+n.reserve("s", "cat")+"/cancel?quantity=1", "").is(422)
}
