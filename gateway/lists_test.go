package gateway

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"path"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAListRefusesAFilterThatItWouldIgnore(t *testing.T) {
	n := start(t)
	n.createSale("s", `{"stock":10}`)
	n.reserve("s", "ann")
	for list, identifiers := range map[string][]string{
		"/v1/sales?":                            nil,
		"/v1/sales/s/reservations?user_id=ann&": nil,
		"/v1/orders?":                           {"user_id", "reference", "id"},
		"/v1/payments?":                         {"reservation_id", "reference"},
		"/v1/events?sale_id=s&":                 {"user_id", "reservation_id"},
		"/v1/projections?":                      nil,
		"/v1/webhooks?":                         nil,
	} {
		n.call("GET "+list+"_=1700000000&utm_source=mail&utm_medium=", "").is(200)
		for _, unknown := range []string{"user=ann", "user=", "user", "offset=10", "_user=ann", "utm=x", "%FF=1"} {
			n.call("GET "+list+unknown, "").refused(422, "invalid_request").has("unknown query parameter")
		}
		for _, name := range identifiers {
			n.call("GET "+list+name+"=", "").refused(422, "invalid_request").has(name + " is empty")
			n.call("GET "+list+name, "").refused(422, "invalid_request").has(name + " is empty")
		}
	}
	n.call("GET /v1/orders?id=+", "").is(422).has("id is empty")
	n.call("GET /v1/sales/s/reservations?user_id=", "").is(422).has("user_id is empty")
	n.call("GET /v1/payments?user_id=ann", "").is(422).has("reservation_id")
	n.call("GET /v1/orders?userId=ann", "").is(422).has("must be spelt user_id")
	n.call("GET /v1/orders?sale_id=&status=&item=&cursor=&limit=&order=", "").is(200)
}

func TestOrdersComeNewestFirstOnRequest(t *testing.T) {
	n := start(t)
	var want []string
	for _, sale := range []string{"a", "b"} {
		n.createSale(sale, `{"stock":10,"segments":1}`)
		for i := range 3 {
			want = append([]string{path.Base(n.reserve(sale, fmt.Sprint("buyer", i)))}, want...)
		}
	}
	n.await("/v1/orders", want[0])
	var got []string
	for cursor, more := "", true; more; more = cursor != "" {
		var page struct {
			Orders     []struct{ ID string }
			NextCursor string `json:"next_cursor"`
		}
		require.NoError(t, json.Unmarshal([]byte(n.call("GET /v1/orders?order=newest&limit=2&cursor="+cursor, "").is(200).body), &page))
		for _, order := range page.Orders {
			got = append(got, order.ID)
		}
		if cursor = page.NextCursor; cursor != "" {
			n.call("GET /v1/orders?limit=2&cursor="+cursor, "").refused(409, "cursor_invalid")
		}
	}
	require.Equal(t, want, got)
	n.call("GET /v1/orders?order=latest", "").is(422).has("oldest or newest")
}

func TestACompressedBodyIsRefusedByTheNameOfItsEncoding(t *testing.T) {
	n := start(t)
	n.createSale("s", `{"stock":10}`)
	hold := n.reserve("s", "ann")
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(`{"user_id":"bob"}`))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	for _, line := range []string{
		"POST /v1/sales/s/reservations", "POST /v1/sales/s/reservations/batch", "POST /v1/payments", "POST " + hold + "/confirm",
		"PUT /v1/sales/t", "PATCH /v1/sales/s", "POST /v1/sales/s/pause",
	} {
		answer := n.call(line, packed.String(), "Content-Encoding", "gzip").refused(400, "malformed_request").has(`Content-Encoding \"gzip\"`)
		require.Equal(t, "identity", answer.header.Get("Accept-Encoding"))
	}
	n.call("POST /v1/sales/s/reservations", "\x0b\x02\x80{}\x03", "Content-Encoding", "br").is(400).has(`Content-Encoding \"br\"`)
	// Some clients put the character set in this header.
	n.call("POST /v1/sales/s/reservations", `{"user_id":"bob"}`, "Content-Encoding", "UTF-8").is(201)
	n.call("POST /v1/sales/s/reservations", `{"user_id"`, "Content-Encoding", "UTF-8").is(400).has("not JSON")
}
