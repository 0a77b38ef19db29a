package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/cmd/flashsale/load"
	"flashsale/gateway/client"
	"flashsale/test/rig"
)

func TestAnOperatorRunsADraw(t *testing.T) {
	t.Parallel()
	node := tool(rig.Serve(t).URL)
	created := node.succeeds(t, "sale", "create", "s", "--item=a=2", "--item=b=9", "--line-hold-seconds=900",
		"--draw-opens-at=2020-01-01T00:00:00Z", "--starts-at=2200-01-01T00:00:00Z")
	assert.Regexp(t, `Waiting list +on, with a hold of 900 seconds once served\nDraw opens +2020-`, created)
	assert.Regexp(t, `(?s)0 units to 0 buyers\nEntered +10 buyers.*\na +0 +0 +5\n`, node.succeeds(t, "load", "--sale=s", "--buyers=10", "--wait"))
	node.succeeds(t, "rebuild", "stock")
	assert.Regexp(t, `(?s)waiting +10\nEntries in the draw +10\nCommitment +\w{64}\nDrawn +not yet\n.*\na +2 +2 +0 +0 +5 `, node.succeeds(t, "sale", "show", "s"))

	node.succeeds(t, "sale", "change", "s", "--starts-at", time.Now().Format(time.RFC3339))
	var drawn standing
	rig.Await(t, "the draw", func() error {
		if drawn = decoded[standing](t, node.succeeds(t, "sale", "show", "s", "--json")); drawn.Sold != 7 {
			return fmt.Errorf("%d are sold", drawn.Sold)
		}
		return nil
	})
	require.Len(t, drawn.Draw.Seed, 64)
	assert.Equal(t, []int64{3, 3, 0}, []int64{drawn.Waiting, drawn.Items[0].Waiting, drawn.Items[1].Waiting})
	node.fails(t, exitFailure, "already_drawn", "sale", "change", "s", "--clear=draw-opens-at")

	changed := decoded[client.Sale](t, node.succeeds(t, "sale", "change", "s", "--json", "--no-waiting-list", "--clear=line-hold-seconds"))
	assert.False(t, changed.WaitingList)
	assert.Equal(t, changed.HoldSeconds, changed.LineHoldSeconds)
	assert.Contains(t, node.succeeds(t, "load", "--sale=s", "--buyers=2", "--item=a", "--wait"), "2 buyers (sold_out)")
	node.fails(t, exitFailure, "one item only", "load", "--sale=s", "--cart=2", "--wait")
}

func TestADrawWithAShortTimeToPayIsPointedOut(t *testing.T) {
	t.Parallel()
	node := tool(rig.Serve(t).URL)
	notes := func(args ...string) string {
		result := runToEnd(t, node.command(t, append([]string{"sale", "create", "--stock=1", "--starts-at=2200-01-01T00:00:00Z"}, args...)...))
		require.Zero(t, result.exit, result.stderr)
		return result.stderr
	}
	const draw = "--draw-opens-at=2100-01-01T00:00:00Z"
	assert.Regexp(t, "only 300 seconds.*flashsale sale change a --line-hold-seconds=7200", notes("a", draw))
	assert.Empty(t, notes("b", draw, "--line-hold-seconds=60"))
	assert.Empty(t, notes("c"))
}

func TestLoadCountsEntriesApartFromWins(t *testing.T) {
	t.Parallel()
	node := tool(rig.Serve(t).URL)
	for _, batch := range []string{"1", "7"} {
		node.succeeds(t, "sale", "create", batch, "--stock=5", "--segments=1", "--waiting-list")
		report := decoded[load.Report](t, node.succeeds(t, "load", "--sale", batch, "--batch", batch, "--buyers=30", "--wait", "--json"))
		assert.Equal(t, []int64{5, 25, 0}, []int64{report.Won, report.Entered, report.RefusedInAll()})
	}
}

func TestAnOperatorSetsUpADrawByBeacon(t *testing.T) {
	t.Parallel()
	node := tool(rig.Serve(t).URL)
	const opens, starts = "--draw-opens-at=2020-01-01T00:00:00Z", "--starts-at=2100-01-01T00:00:00Z"
	assert.Regexp(t, `Seed from +drand's beacon\n`, node.succeeds(t, "sale", "create", "s", "--stock=1", opens, starts, "--draw-beacon"))
	assert.Regexp(t, `Beacon round +803213816, due at 2100-01-01T00:00:12`, node.succeeds(t, "sale", "show", "s"))
	node.succeeds(t, "sale", "create", "later", "--stock=1", starts)
	assert.True(t, decoded[client.Sale](t, node.succeeds(t, "sale", "change", "later", opens, "--draw-beacon", "--json")).DrawBeacon)
	tool("").fails(t, exitFailure, "--beacon-url number 1 must begin with https://", "serve", "--beacon-url=127.0.0.1")
}
