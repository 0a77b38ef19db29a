package gateway

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSalesAreSearchedAndOrdered(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("boots", `{"stock":1,"name":"Zoë's pick"}`)
	n.createSale("hats", `{"stock":1}`)
	n.createSale("red-BOOTS", `{"stock":1}`)
	n.await("/v1/sales", "red-BOOTS")
	for query, want := range map[string]string{
		"q=%20Boots%09": `"boots".*"red-BOOTS"`, "q=ZO%C3%8B": `"boots"`, "q=boots&order=NEWEST": `"red-BOOTS".*"boots"`,
		"q=+&order=oldest": `"boots".*"hats".*"red-BOOTS"`,
	} {
		body := n.call("GET /v1/sales?"+query, "").is(200).body
		assert.Regexp(t, want, body, query)
		assert.Equal(t, strings.Count(want, `"`)/2, strings.Count(body, `"id"`), query)
	}
	cursor := n.call("GET /v1/sales?order=newest&limit=2", "").text("next_cursor")
	n.call("GET /v1/sales?order=newest&cursor="+cursor, "").has(`[{"id":"boots"`, `"next_cursor":null`)
	n.call("GET /v1/sales?order=name", "").refused(422, "invalid_request").has("order")
}

func TestOrdersAreFoundByIDReferenceAndItem(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"items":[{"id":"US 9.5","stock":5},{"id":10,"stock":5}]}`)
	ann := n.call("POST /v1/sales/s/reservations", `{"user_id":"ann","item":"US 9.5","reference":"#7\t+a"}`).is(201).path()
	n.call("POST /v1/sales/s/reservations", `{"user_id":"bob","item":10}`).is(201)
	n.await("/v1/orders", "bob")
	for name, value := range map[string]string{"id": path.Base(ann) + " ", "reference": "#7\t+a", "item": "US 9.5"} {
		assert.NotContains(t, n.call("GET /v1/orders?"+name+"="+url.QueryEscape(value), "").is(200).has(`"ann"`).body, "bob", name)
	}
	for _, query := range []string{"reference=%00", "reference=%FF", "item=a&item=b", "Reference=a"} {
		n.call("GET /v1/orders?"+query, "").refused(422, "invalid_request")
	}
}
