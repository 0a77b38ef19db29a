package gateway

import (
	"bytes"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"flashsale/actors"
	"flashsale/events/sqlite"
)

// The counts are of the whole process, from the socket to the synced log and back, so these tests must not be parallel.
// They leave room for the race detector, under which pools drop some of what they are given.

// countedRuns are averaged, after one that warms up.
const countedRuns = 40

// startWithIdleViews runs a node whose views follow another log.
func startWithIdleViews(t *testing.T, changes ...func(*Config, *limits)) node {
	log, err := sqlite.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	engine, err := actors.Start(t.Context(), actors.Config{Store: log})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	return start(t, append(changes, func(config *Config, _ *limits) { config.Engine = engine })...)
}

// allocationsFor is the average for each reservation, where every answer shows so many with a status.
func allocationsFor(n node, request func() string, reservations int, status string) float64 {
	var requests [][]byte
	for range countedRuns + 1 {
		requests = append(requests, []byte(request()))
	}
	w, answer, quoted := n.dial(""), make([]byte, 1<<20), []byte(`"`+status+`"`)
	return testing.AllocsPerRun(countedRuns, func() {
		_, err := w.Write(requests[0])
		requests = requests[1:]
		for got, n := 0, 0; err == nil && (bytes.Count(answer[:got], quoted) < reservations || answer[got-1] != '}'); got += n {
			n, err = w.Read(answer[got:])
		}
		if err != nil {
			n.t.Fatal(err)
		}
	}) / float64(reservations)
}

func TestTheAllocationsOfAPurchaseDoNotCreepBack(t *testing.T) {
	const batch = 500
	n := startWithIdleViews(t)
	n.createSale("plain", `{"stock":1000000,"segments":1}`)
	n.createSale("sizes", `{"currency":"EUR","price":100,"segments":1,"per_user_limit":2,"items":[{"id":"s","stock":500000},{"id":"m","stock":500000}]}`)

	buyers := 0
	purchase := func(wish string) string {
		buyers++
		return fmt.Sprintf(`{"user_id":"buyer-%d"%s}`, buyers, wish)
	}
	for _, c := range []struct {
		name, path, wish string
		size             int
		most             float64
	}{
		{"in a batch", "plain/reservations/batch", `,"idempotency_key":"key"`, batch, 4},
		{"of a size, in a batch", "sizes/reservations/batch", `,"item":"m"`, batch, 8},
		{"of a cart, in a batch", "sizes/reservations/batch", `,"lines":[{"item":"s"},{"item":"m"}]`, batch, 14},
		{"alone, with its commit", "plain/reservations", "", 1, 160},
	} {
		each := allocationsFor(n, func() string {
			body := purchase(c.wish)
			if c.size > 1 {
				purchases := []string{body}
				for len(purchases) < c.size {
					purchases = append(purchases, purchase(c.wish))
				}
				body = `{"purchases":[` + strings.Join(purchases, ",") + "]}"
			}
			return head("POST /v1/sales/"+c.path, len(body)) + body
		}, c.size, "held")
		t.Logf("%.1f allocations for a purchase %s", each, c.name)
		require.LessOrEqual(t, each, c.most, "allocations for a purchase %s", c.name)
	}
}

func TestTheAllocationsOfATokensPurchaseAndOfAPaymentDoNotCreepBack(t *testing.T) {
	n := startWithIdleViews(t, withKeys, func(config *Config, _ *limits) { config.Access.BuyerRate = 10 })
	n.createSale("s", `{"currency":"EUR","price":100,"stock":1000,"segments":1}`)
	buyers := 0
	newBuyer := func() string {
		buyers++
		return fmt.Sprint("buyer-", buyers)
	}
	request := func(line, key, body string) string {
		return strings.Replace(head(line, len(body)), "\r\n", "\r\nAuthorization: Bearer "+key+"\r\n", 1) + body
	}

	purchase := allocationsFor(n, func() string {
		return request("POST /v1/sales/s/reservations", token(t, jwt.MapClaims{"sub": newBuyer()}), `{}`)
	}, 1, "held")
	payment := allocationsFor(n, func() string {
		hold := path.Base(n.reserve("s", newBuyer()))
		return request("POST /v1/payments", shopKey, fmt.Sprintf(`{"reservation_id":%q,"outcome":"paid","reference":"pay-%d","amount":100}`, hold, buyers))
	}, 1, "confirmed")
	t.Logf("%.1f allocations for a purchase with a buyer's token, and %.1f for a payment, each with its commit", purchase, payment)
	require.LessOrEqual(t, purchase, 180.0, "allocations for a purchase with a buyer's token")
	require.LessOrEqual(t, payment, 180.0, "allocations for a payment")
}
