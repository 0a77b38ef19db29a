package dashboard_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

// byteCounter counts the bytes of the node's answers, and the readings of the selected sale.
type byteCounter struct{ bytes, readings atomic.Int64 }

func (c *byteCounter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	err = errors.Join(err, response.Body.Close())
	response.Body = io.NopCloser(bytes.NewReader(body))
	c.bytes.Add(int64(len(body)))
	if strings.HasSuffix(request.URL.Path, "/activity") {
		c.readings.Add(1)
	}
	return response, err
}

// perReading is the mean over enough readings for the lists to be refreshed too.
func (c *byteCounter) perReading(t *testing.T) int64 {
	t.Helper()
	bytesBefore, readingsBefore := c.bytes.Load(), c.readings.Load()
	var readings int64
	rig.Await(t, "further readings", func() error {
		if readings = c.readings.Load() - readingsBefore; readings < 5 {
			return fmt.Errorf("there were %d", readings)
		}
		return nil
	})
	return (c.bytes.Load() - bytesBefore) / readings
}

func costFollowsTheScreen(t *testing.T, browser chromium) {
	node, api := serve(t, "")
	createSale(t, api, "listed", client.Terms{Items: catalogueOf(10_000)})
	createSale(t, api, "all", client.Terms{Items: catalogueOf(9_999)})
	counter := new(byteCounter)
	dashboard := openTab(t, browser, startProxy(t, node.URL, counter)+"/#sale=all")
	dashboard.awaitText("#item-count", "9,999 items, showing 1 to 50")
	dashboard.awaitText("#changes-note", "1 change")
	dashboard.awaitText("#sales li:nth-child(2) .note", "49,985 left")
	cost := counter.perReading(t)
	t.Logf("%d bytes for each reading", cost)
	require.Less(t, cost, int64(30_000))

	// What happens off the screen, or is done elsewhere, still shows.
	mustReserve(t, api, "all", client.Purchase{UserID: "ann", Item: "SKU-09000"})
	dashboard.awaitText("#held", "1")
	// With ids like these, a page's query is too long for one request.
	added := client.Patch{Items: []client.ItemPatch{{ID: "new"}}}
	for i := range 50 {
		added.Items = append(added.Items, client.ItemPatch{ID: fmt.Sprintf("%s-%02d", strings.Repeat("é", 60), i)})
	}
	createSale(t, api, "long", client.Terms{Items: catalogueOf(51)})
	_, err := api.ChangeTerms(t.Context(), "all", client.Patch{Items: added.Items[:1]})
	require.NoError(t, err)
	dashboard.awaitText("#item-count", "10,000 items, showing 1 to 50")
	dashboard.enter("#item-search [name=text]", "new")
	dashboard.awaitText("#items .name", "new")
	_, _, err = api.Reserve(t.Context(), "all", client.Purchase{UserID: "bob", Item: "new"})
	require.ErrorContains(t, err, "sold_out")
	dashboard.awaitText("#items [data-label=Refused]", "1")

	_, err = api.ChangeTerms(t.Context(), "long", added)
	require.NoError(t, err)
	dashboard.click(`#sales [title=long]`)
	dashboard.awaitText("#item-count", "102 items, showing 1 to 50")
	dashboard.click("#item-pages .on")
	dashboard.awaitText("#items tr:nth-child(50) .name", "é+-47")
	dashboard.awaitText("#items tr:nth-child(50) [data-label=Refused]", "0")
}
