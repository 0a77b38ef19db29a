package gateway

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/actors"
	"flashsale/events/sqlite"
)

// The counts are of the whole process, from the socket to the synced log and back, so the test must not be parallel.
// They leave room for the race detector, under which pools drop some of what they are given.
func TestTheAllocationsOfAPurchaseDoNotCreepBack(t *testing.T) {
	const runs, batch = 40, 500
	log, err := sqlite.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	engine, err := actors.Start(t.Context(), actors.Config{Store: log})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	n := start(t, func(config *Config, _ *limits) { config.Engine = engine }) // Its views follow another log, and stay idle.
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
		var requests [][]byte
		for range runs + 1 {
			body := purchase(c.wish)
			if c.size > 1 {
				purchases := []string{body}
				for len(purchases) < c.size {
					purchases = append(purchases, purchase(c.wish))
				}
				body = `{"purchases":[` + strings.Join(purchases, ",") + "]}"
			}
			requests = append(requests, []byte(head("POST /v1/sales/"+c.path, len(body))+body))
		}
		w, answer := n.dial(""), make([]byte, 1<<20)
		each := testing.AllocsPerRun(runs, func() {
			_, err := w.Write(requests[0])
			requests = requests[1:]
			for got, n := 0, 0; err == nil && (bytes.Count(answer[:got], []byte(`"held"`)) < c.size || answer[got-1] != '}'); got += n {
				n, err = w.Read(answer[got:])
			}
			if err != nil {
				t.Fatal(err)
			}
		}) / float64(c.size)
		t.Logf("%.1f allocations for a purchase %s", each, c.name)
		require.LessOrEqual(t, each, c.most, "allocations for a purchase %s", c.name)
	}
}
