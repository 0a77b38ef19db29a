package bench

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

//go:embed crowd.lua
var crowdScript []byte

// crowd is one run of wrk. Its zero value is a purchase a request from 1,000 connections.
type crowd struct {
	connections int
	seconds     int
	batch       int
	// readsStock buys nothing.
	readsStock bool
	// reads is how many reads of the stock come with each purchase.
	reads int
	sales int
	// skewed makes the nth sale about 1/n as popular as the first.
	skewed bool
	// salePrefix comes before a sale's number in its id, in place of s.
	salePrefix string
	// largest is the largest quantity; purchases cycle from 1 up to it.
	largest int
	// In a sale with items, a purchase has so many lines, of one unit each.
	items, lines int
	// demand is how often each item is asked for, in place of items.
	demand []int64
	// tokens is a file of buyers' tokens, for purchases from browsers.
	tokens string
	// pays follows each purchase with the notice of its payment, and the two count as one sale.
	pays bool
	// visit is how many purchases a connection makes, on average, before a new one takes its place.
	visit int
}

// tally is what wrk counted. Times are in microseconds.
type tally struct {
	// Requests were answered. Of them, Refused had a status of 400 or more.
	Requests, Refused, Broken int64
	// These count the requests that were sent, some of which had no answer by the end.
	Purchases, Reads    int64
	Micros, Median, P99 int64
}

func (t tally) elapsed() time.Duration { return time.Duration(t.Micros) * time.Microsecond }

func (c crowd) saleIDs() (ids []string) {
	for n := range max(c.sales, 1) {
		ids = append(ids, fmt.Sprint(cmp.Or(c.salePrefix, "s"), n))
	}
	return ids
}

// crowds gives every run buyers of its own.
var crowds int

// rush spreads the connections evenly over the gateways.
func (c crowd) rush(b *testing.B, urls ...string) (t tally) {
	var ports []string
	for _, url := range urls {
		ports = append(ports, url[strings.LastIndexByte(url, ':')+1:])
	}
	script := filepath.Join(b.TempDir(), "crowd.lua")
	require.NoError(b, os.WriteFile(script, crowdScript, 0o600))
	crowds++
	cmd := exec.CommandContext(b.Context(), "wrk", "--script", script, "--timeout", "60s",
		fmt.Sprint("--threads=", len(urls)), fmt.Sprint("--connections=", cmp.Or(c.connections, 1000)),
		fmt.Sprint("--duration=", cmp.Or(c.seconds, lasting(10))), urls[0])
	cmd.Env = append(cmd.Environ(), "PORTS="+strings.Join(ports, " "), fmt.Sprint("FIRST_BUYER=", crowds%16<<26),
		fmt.Sprint("BATCH=", max(c.batch, 1)), fmt.Sprint("READS_STOCK=", c.readsStock), fmt.Sprint("READS=", c.reads),
		fmt.Sprint("SALES=", max(c.sales, 1)), fmt.Sprint("SKEWED=", c.skewed), "SALE_PREFIX="+cmp.Or(c.salePrefix, "s"),
		fmt.Sprint("LARGEST=", max(c.largest, 1)), fmt.Sprint("ITEMS=", c.items), fmt.Sprint("CART_LINES=", c.lines),
		fmt.Sprint("DEMAND=", c.demand), "TOKENS="+c.tokens, fmt.Sprint("PAYS=", c.pays), fmt.Sprint("VISIT=", c.visit))
	output, err := cmd.CombinedOutput()
	require.NoError(b, err, "%s", output)
	require.NoError(b, json.Unmarshal(output[max(0, bytes.LastIndexByte(output, '{')):], &t), "%s", output)
	require.Zero(b, t.Broken, "connections failed: %s", output)
	require.Positive(b, t.Requests, "nothing was answered: %s", output)
	return t
}

// sold counts the sales that were answered with success. Where requests are mixed, it takes every one of the other
// kind for answered, and so errs low by at most one for each connection.
func (c crowd) sold(t tally) int64 {
	others := t.Reads
	if c.pays {
		others += t.Purchases
	}
	return max(0, t.Requests-t.Refused-others) * int64(max(c.batch, 1))
}

// checkStored holds a store's count between what was answered with success and what was sent and not refused.
// One purchase adds at most so much to that count.
func (c crowd) checkStored(b *testing.B, t tally, stored, most int64) {
	require.GreaterOrEqual(b, stored, c.sold(t), "more were counted than are stored")
	require.LessOrEqual(b, stored, (t.Purchases-t.Refused)*int64(max(c.batch, 1))*most, "more are stored than were bought")
}

// figures has what every run reports.
func (c crowd) figures(t tally) figures {
	return figures{
		soldRate:   float64(c.sold(t)) / t.elapsed().Seconds(),
		answerRate: float64(t.Requests*int64(max(c.batch, 1))) / t.elapsed().Seconds(),
		median:     float64(t.Median) / 1000,
		p99:        float64(t.P99) / 1000,
	}
}
