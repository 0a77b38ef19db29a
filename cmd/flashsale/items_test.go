package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/cmd/flashsale/load"
	"flashsale/gateway/client"
	"flashsale/test/rig"
)

func TestAnOperatorRunsADropWithSizes(t *testing.T) {
	t.Parallel()
	const odd, evil = `size=9,12" wide`, "\u202eevil"
	node := tool(rig.Serve(t).URL)
	crowd := func(flags ...string) load.Report {
		return decoded[load.Report](t, node.succeeds(t, append([]string{"load", "--sale=drop", "--json", "--connections=8"}, flags...)...))
	}
	none := map[string]string{}
	created := decoded[client.Sale](t, node.succeeds(t, "sale", "create", "drop", "--json", "--item=US 9.5=010", "--item", odd+"=20",
		"--item-name", `"size=9,12"" wide"=Wide, in red`, "--per-user-limit=2", "--limit", `US 9.5, "size=9,12"" wide"=1`))
	assert.Equal(t, []client.Item{{ID: "US 9.5", Stock: 10, Metadata: none}, {ID: odd, Stock: 20, Name: "Wide, in red", Metadata: none}}, created.Items)
	assert.Equal(t, []client.Limit{{Items: []string{"US 9.5", odd}, PerUser: 1}}, created.Limits)

	assert.Equal(t, map[string]int64{"limit_reached": 4}, crowd("--buyers=4", "--cart=2").Refused)
	assert.Equal(t, []load.ItemReport{{ID: "US 9.5", Units: 10, SoldOut: 5}, {ID: odd, Units: 15}}, crowd("--buyers=30").Items)
	node.fails(t, exitFailure, `no item "US 9"`, "load", "--sale=drop", "--item=US 9")
	node.fails(t, exitFailure, "a cart of 3", "load", "--sale=drop", "--cart=3")

	node.fails(t, exitFailure, "--add-item", "sale", "change", "drop", "--item-name=US 9=Nine")
	printed := node.succeeds(t, "sale", "change", "drop", "--add-item", evil, "--item-name", evil+"=Socks", "--item-name=US 9.5="+evil, "--limit", evil+"=1")
	node.fails(t, exitFailure, "invalid_request", "sale", "restock", "drop", "7")
	assert.Contains(t, node.succeeds(t, "sale", "restock", "drop", "7", "--item", evil), "37 units")
	node.succeeds(t, "rebuild", "stock")
	carts := node.succeeds(t, "load", "--sale=drop", "--buyers=9", "--batch=4", "--cart=2", "--item", evil, "--item", odd)
	assert.Regexp(t, `(?s)10 units to 5 buyers.*\\u202eevil +5 +0\n.*wide +5 +4\n`, carts)

	node.succeeds(t, "rebuild", "stock")
	shown := node.succeeds(t, "sale", "show", "drop")
	assert.Regexp(t, `US 9.5 +10 +0 +0 +10 +\\u202eevil\n.*wide +20 +0 +0 +20 +Wide, in red\n\\u202eevil +7 +2 +0 +5 +Socks\n`, shown)
	assert.False(t, strings.ContainsFunc(strings.ReplaceAll(printed+carts+shown, "\n", ""), unsafeRune))
	last := decoded[standing](t, node.succeeds(t, "sale", "show", "drop", "--json")).Items[2]
	assert.Equal(t, itemStanding{Item: client.Item{ID: evil, Name: "Socks", Metadata: none}, State: "open", Total: 7, Remaining: 2, Sold: 5}, last)

	for range 2 {
		assert.Equal(t, "Sale drop has ended.\n", node.succeeds(t, "sale", "end", "drop"))
	}
	assert.Equal(t, map[string]int64{"ended": 3}, crowd("--buyers=3").Refused)
}

func TestAChangeTouchesOnlyTheTermsThatItNames(t *testing.T) {
	t.Parallel()
	node := tool(rig.Serve(t).URL)
	want := decoded[client.Sale](t, node.succeeds(t, "sale", "create", "s", "--json", "--item=a=1", "--limit=a=1", "--name=Drop", "--metadata=sku=1",
		"--max-hold-seconds=400", "--early-starts-at=2031-03-01T09:00:00Z", "--starts-at=2031-03-01T10:00:00Z", "--ends-at=2031-03-01T11:00:00Z"))
	require.EqualValues(t, 400, want.MaxHoldSeconds)
	require.Equal(t, 9, want.EarlyStartsAt.Hour())

	cmd := node.command(t, "sale", "change", "s", "--json", "--per-user-limit=0", "--hold-seconds=060")
	cmd.Env = append(cmd.Env, "FLASHSALE_NAME=meant for another sale")
	want.PerUserLimit, want.HoldSeconds, want.LineHoldSeconds = 0, 60, 60
	assert.Equal(t, want, decoded[client.Sale](t, runToEnd(t, cmd).stdout))

	want.Metadata, want.Limits, want.MaxHoldSeconds = map[string]string{}, []client.Limit{}, 180
	want.EarlyStartsAt, want.StartsAt, want.EndsAt = nil, nil, nil
	assert.Equal(t, want, decoded[client.Sale](t, node.succeeds(t, "sale", "change", "s", "--json",
		"--clear=metadata,limits,max-hold-seconds", "--clear=early-starts-at,starts-at,ends-at")))
}

func TestBadItemFlagsNameTheCause(t *testing.T) {
	t.Parallel()
	nobody := tool("http://" + rig.FreeAddress(t))
	nobody.fails(t, exitUsage, "--stock=UNITS or --item", "sale", "create", "s")
	nobody.fails(t, exitUsage, "together", "sale", "create", "s", "--stock=1", "--item=a=1")
	for _, item := range []string{"a", "9", "=1", "a=", "a=1.5"} {
		nobody.fails(t, exitUsage, "is not ID=UNITS", "sale", "create", "s", "--item", item)
	}
	nobody.fails(t, exitUsage, "is not ID,ID=UNITS", "sale", "create", "s", "--item=a=1", "--limit=a,b")
	nobody.fails(t, exitUsage, "double quotes", "sale", "create", "s", "--item=a=1", "--item-name=a=b=c")
	nobody.fails(t, exitFailure, "no --item has", "sale", "create", "s", "--item=a=1", "--item-name=b=c")
	nobody.fails(t, exitFailure, "name a term", "sale", "change", "s")
	nobody.fails(t, exitUsage, "ends-at", "sale", "change", "s", "--clear=name")
	nobody.fails(t, exitFailure, "both set and cleared", "sale", "change", "s", "--limit=a=1", "--clear=limits")
	nobody.fails(t, exitFailure, "cart must be", "load", "--sale=s", "--cart=0")
}

func TestLoadFailsIfOneItemIsOversold(t *testing.T) {
	t.Parallel()
	node := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusCreated)
		}
		_, _ = io.WriteString(w, `{"total":104,"items":[{"id":"a","total":100},{"id":"b","total":4}]}`)
	})
	node.succeeds(t, "load", "--sale=s", "--buyers=8")
	node.succeeds(t, "load", "--sale=s", "--buyers=10", "--hold")
	node.fails(t, exitFailure, `5 units of "b", which has 4`, "load", "--sale=s", "--buyers=10")
}

func TestTheCommandsOfAPlainSaleWorkOnAReleasedNode(t *testing.T) {
	t.Parallel()
	node := tool(rig.Format1.Serve(t).URL)
	create := node.command(t, "sale", "create", "s")
	create.Env = append(create.Env, "FLASHSALE_STOCK=5")
	require.Contains(t, runToEnd(t, create).stdout, "5 units")
	assert.True(t, decoded[client.Sale](t, node.succeeds(t, "sale", "pause", "s", "--json")).Paused)
	assert.False(t, decoded[client.Sale](t, node.succeeds(t, "sale", "resume", "s", "--json")).Paused)
	assert.Contains(t, node.succeeds(t, "sale", "change", "s", "--name=Boots"), "Boots")
	assert.Contains(t, node.succeeds(t, "sale", "restock", "s", "1"), "6 units")
	assert.Contains(t, node.succeeds(t, "load", "--sale=s", "--buyers=9"), "6 units to 6 buyers")
	assert.Contains(t, node.succeeds(t, "sale", "show", "s"), "Boots")
}

func TestAnOperatorSetsUpTiers(t *testing.T) {
	t.Parallel()
	node := tool(rig.Serve(t).URL)
	created := decoded[client.Sale](t, node.succeeds(t, "sale", "create", "s", "--json", "--item=a=1=5", "--item=b=5",
		"--item-limit=a=1=2", "--item-ends-at=a=1=2001-03-01T10:00:00Z", "--item-starts-at=b=2999-03-01T10:00:00Z"))
	assert.Equal(t, []int{2, 2001, 2999}, []int{int(created.Items[0].PerUserLimit), created.Items[0].EndsAt.Year(), created.Items[1].StartsAt.Year()})
	assert.Regexp(t, `LIMIT +STARTS +ENDS +STATE +NAME\na=1 .* 2 +2001.* ended *\nb .* 2999.* scheduled`, node.succeeds(t, "sale", "show", "s"))

	changed := decoded[client.Sale](t, node.succeeds(t, "sale", "change", "s", "--json", "--item-limit=a=1=0", "--item-starts-at=b=", "--item-limit=b=3"))
	created.Items[0].PerUserLimit, created.Items[1].PerUserLimit, created.Items[1].StartsAt = 0, 3, nil
	assert.Equal(t, created.Items, changed.Items)
	node.fails(t, exitFailure, "--add-item", "sale", "change", "s", "--item-limit=c=1")
	node.fails(t, exitFailure, `the item "c"`, "sale", "create", "t", "--item=a=1", "--item-limit=c=1")
	node.fails(t, exitUsage, "not a time with an offset", "sale", "change", "s", "--item-ends-at=b=noon")
}
