package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

func TestAnEmptyFilterIsRefusedInsteadOfListingEverybody(t *testing.T) {
	t.Parallel()
	nobody := tool("http://" + rig.FreeAddress(t))
	for command, flags := range map[string][]string{
		"orders":   {"--user", "--id", "--reference", "--item", "--status"},
		"payments": {"--reservation", "--reference", "--status"},
		"events":   {"--user", "--reservation", "--types"},
	} {
		for _, flag := range flags {
			nobody.fails(t, exitUsage, flag+": it is empty", command, flag, "")
		}
		nobody.fails(t, exitUsage, "not a sale id", command, "--sale", "")
	}
	nobody.fails(t, exitFailure, "--user needs --sale", "events", "--user=ann")
	nobody.fails(t, exitFailure, "not a reservation's id", "events", "--reservation=17")
}

func TestEventsAndOrdersOfOneBuyer(t *testing.T) {
	t.Parallel()
	url := rig.Serve(t).URL
	node, api := tool(url), client.New(url, "")
	defer api.Close()
	node.succeeds(t, "sale", "create", "boots", "--stock=50", "--per-user-limit=0")
	var ids []string
	for _, user := range []string{"bob", "ann", "ann"} {
		r, _, err := api.Reserve(t.Context(), "boots", client.Purchase{UserID: user})
		require.NoError(t, err)
		ids = append(ids, r.ID)
	}
	node.succeeds(t, "payment", ids[1], "paid", "--reference=pay-1")

	anns := node.succeeds(t, "events", "--sale=boots", "--user=ann")
	assert.Equal(t, 3, strings.Count(anns, "\n"))
	assert.NotContains(t, anns, "bob")
	assert.Regexp(t, `^.*"StockReserved".*\n.*"ReservationConfirmed".*\n$`, node.succeeds(t, "events", "--reservation", ids[1]))
	assert.Regexp(t, `^.*"SaleCreated".*\n.*"ReservationConfirmed".*\n$`, node.succeeds(t, "events", "--types=SaleCreated", "--types=ReservationConfirmed"))
	node.fails(t, exitFailure, "not_found", "events", "--reservation", "hats"+strings.TrimPrefix(ids[1], "boots"))
	node.fails(t, exitFailure, "is of the sale boots", "events", "--sale=hats", "--reservation", ids[1])

	node.awaitOutput(t, "pay-1", "orders")
	newest := decoded[[]client.Reservation](t, node.succeeds(t, "orders", "--json", "--user=ann", "--newest"))
	require.Len(t, newest, 2)
	assert.Equal(t, []string{ids[2], ids[1]}, []string{newest[0].ID, newest[1].ID})

	for _, command := range []string{"orders", "payments"} {
		file := filepath.Join(t.TempDir(), command+".csv")
		assert.Empty(t, node.succeeds(t, command, "--output", file))
		node.fails(t, exitFailure, "status must be", command, "--output", file, "--status=lost")
		node.fails(t, exitFailure, "--output is for CSV", command, "--output", file, "--format=json")
		written, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, node.succeeds(t, command, "--format=csv"), string(written))
		assert.True(t, slices.Contains(strings.Split(string(written), ","), "pay-1"))
	}
}
