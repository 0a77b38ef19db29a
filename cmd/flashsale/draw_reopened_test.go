package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

func TestVerifyCountsTheEntriesOfAnEndThatWasTakenBack(t *testing.T) {
	t.Parallel()
	url, ctx := rig.Serve(t).URL, t.Context()
	node, admin := tool(url), client.New(url, "")
	defer admin.Close()
	must := func(_ any, err error) { require.NoError(t, err) }
	_, _, err := admin.CreateSale(ctx, "drop", client.Terms{
		Items: []client.Item{{ID: "S", Stock: 1}, {ID: "M", Stock: 1}}, Segments: 2, DrawOpensAt: time.Now(), StartsAt: time.Now().Add(time.Hour),
	})
	require.NoError(t, err)
	var entries []client.Reservation
	for i := range 3 {
		entry, _, err := admin.Reserve(ctx, "drop", client.Purchase{UserID: fmt.Sprint("u-", i), Item: "M", Wait: true})
		require.NoError(t, err)
		entries = append(entries, entry)
	}
	must(admin.ChangeTerms(ctx, "drop", client.Patch{StartsAt: &client.Moment{At: time.Now()}}))
	awaitStatus := func(status string, want int) {
		rig.Await(t, status, func() error {
			var count int
			for _, entry := range entries {
				if r, _ := admin.Reservation(ctx, entry.ID); r.Status == status {
					count++
				}
			}
			if count != want {
				return fmt.Errorf("%d entries are", count)
			}
			return nil
		})
	}
	awaitStatus("held", 1)
	thrownOut := func() []int64 {
		report := decoded[drawReport](t, node.succeeds(t, "draw", "verify", "--json", fileFlag(t, node.succeeds(t, "draw", "proof", "drop"))))
		return []int64{report.Items[0].ThrownOut, report.Items[1].ThrownOut}
	}

	end := client.Patch{EndsAt: &client.Moment{At: time.Now()}}
	must(admin.ChangeTerms(ctx, "drop", end))
	awaitStatus("unserved", 2)
	must(admin.ChangeTerms(ctx, "drop", client.Patch{EndsAt: &client.Moment{At: time.Now()}}))
	assert.Equal(t, []int64{0, 0}, thrownOut(), "the end stands")

	must(admin.ChangeTerms(ctx, "drop", client.Patch{EndsAt: &client.Moment{At: time.Now().Add(time.Hour)}}))
	must(admin.ChangeTerms(ctx, "drop", end))
	assert.Equal(t, []int64{0, 2}, thrownOut(), "putting the end back hides nothing")
	text := node.succeeds(t, "draw", "verify", "drop")
	assert.Contains(t, text, "threw out 2 of the entries")
	assert.NotContains(t, text, "Everyone")
}
