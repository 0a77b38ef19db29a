package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	checks "flashsale/projections/audit"
	"flashsale/test/rig"
)

func TestVerifyCountsTheUnitsThatBypassedTheDraw(t *testing.T) {
	t.Parallel()
	url, ctx := rig.Serve(t).URL, t.Context()
	node, admin := tool(url), client.New(url, "")
	defer admin.Close()
	_, _, err := admin.CreateSale(ctx, "drop", client.Terms{
		Items: []client.Item{{ID: "S", Stock: 9}, {ID: "M", Stock: 9}}, Segments: 2, PerUserLimit: new(int64(5)),
		EarlyStartsAt: time.Now(), DrawOpensAt: time.Now().Add(time.Minute), StartsAt: time.Now().Add(time.Hour),
	})
	require.NoError(t, err)
	withdraw := func(rows string) {
		node.succeeds(t, "sale", "restock", "drop", "--withdraw", "--items-file="+saved(t, "id,stock\n"+rows))
	}
	withdraw("S,4\n")
	assert.NotContains(t, node.succeeds(t, "draw", "verify", "drop"), "withdrawn", "the draw has not opened")
	_, _, err = admin.Reserve(ctx, "drop", client.Purchase{UserID: "friend", Item: "M", Quantity: 3, Early: true})
	require.NoError(t, err)
	_, err = admin.ChangeTerms(ctx, "drop", client.Patch{DrawOpensAt: &client.Moment{At: time.Now()}})
	require.NoError(t, err)
	withdraw("S,1\nM,2\n")

	for _, source := range []string{"drop", fileFlag(t, node.succeeds(t, "draw", "proof", "drop"))} {
		answer := node.succeeds(t, "draw", "verify", "--json", source)
		assert.Regexp(t, `"sold_in_recovery": ?0,\s*"sold_early": ?3,\s*"withdrawn": ?2`, answer)
		assert.Equal(t, checks.Bypassed{Withdrawn: 1}, decoded[drawReport](t, answer).Items[0].Bypassed)
		assert.Regexp(t, `(?s)M: .*early access: 3\n.*opened: 2\n.*But 6 units did not go through the waiting list`, node.succeeds(t, "draw", "verify", source))
	}
}
