package main

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/internal/client"
	"flashsale/internal/testing/rig"
	"flashsale/projections/replay"
)

// liveThroughASale takes reservations through every status, and returns the stock that it ends with.
func liveThroughASale(t *testing.T, shop *client.Client) client.Stock {
	t.Helper()
	ctx := t.Context()
	_, _, err := shop.CreateSale(ctx, "s", client.Terms{Stock: 40, Segments: 4, PerUserLimit: new(int64(0))})
	require.NoError(t, err)
	reserve := func(user string, quantity int64, confirm bool) string {
		reservation, _, err := shop.Reserve(ctx, "s", client.Purchase{UserID: user, Quantity: quantity, Confirm: confirm})
		require.NoError(t, err)
		return reservation.ID
	}
	held, paid, cancelled, refunded := reserve("=1+1", 1, false), reserve("b", 2, false), reserve("c", 4, false), reserve("d", 8, true)
	reserve("e", 25, true)
	_, err = shop.Extend(ctx, held, time.Now().Add(10*time.Minute))
	require.NoError(t, err)
	_, err = shop.Confirm(ctx, paid, "pay-1")
	require.NoError(t, err)
	_, err = shop.Cancel(ctx, cancelled)
	require.NoError(t, err)
	_, err = shop.Refund(ctx, refunded)
	require.NoError(t, err)
	_, _, err = shop.Adjust(ctx, "s", -3, "")
	require.NoError(t, err)

	var stock client.Stock
	rig.Await(t, "the stock view", func() (err error) {
		if stock, err = shop.Stock(ctx, "s"); err == nil && (stock.Total != 37 || stock.Held != 1 || stock.Sold != 27) {
			err = fmt.Errorf("it shows %+v", stock)
		}
		return err
	})
	return stock
}

func TestExportsAndReplayAgreeWithTheStockRoute(t *testing.T) {
	t.Parallel()
	url := rig.Serve(t).URL
	node, stock := tool(url), liveThroughASale(t, client.New(url, ""))
	node.succeeds(t, "sale", "create", "other", "--stock=1000")
	want := [3]int64{stock.Total, stock.Held, stock.Sold}

	path := filepath.Join(t.TempDir(), "events.parquet")
	assert.Empty(t, node.succeeds(t, "events", "--sale=s", "--output", path))
	rows, err := parquet.ReadFile[struct {
		Position string    `parquet:"position,optional"`
		Type     string    `parquet:"type,optional"`
		Time     time.Time `parquet:"time,optional,timestamp(microsecond)"`
		Total    int64     `parquet:"total_change,optional"`
		Held     int64     `parquet:"held_change,optional"`
		Sold     int64     `parquet:"sold_change,optional"`
	}](path)
	require.NoError(t, err)
	var sums [3]int64
	var lastPurchase time.Time
	for _, row := range rows {
		sums = [3]int64{sums[0] + row.Total, sums[1] + row.Held, sums[2] + row.Sold}
		if row.Type == "StockReserved" {
			lastPurchase = row.Time
		}
	}
	assert.Equal(t, want, sums)

	text := node.succeeds(t, "events", "--sale=s", "--format=csv")
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	assert.Len(t, records, 1+len(rows))
	assert.Contains(t, text, ",'=1+1,")
	assert.Regexp(t, "^id,", text)
	assert.Regexp(t, "^\uFEFFid,", node.succeeds(t, "events", "--excel"))
	node.fails(t, exitFailure, "--excel is for CSV", "events", "--excel", "--output", path)
	assert.Equal(t, len(rows)-3, strings.Count(node.succeeds(t, "events", "--sale=s", "--after", rows[2].Position), "\n"))
	node.fails(t, exitFailure, "cursor_invalid", "events", "--after", strings.Repeat("0", 63)+"1")
	node.fails(t, exitFailure, "not_found", "events", "--sale=mistyped")

	now := decoded[replay.Report](t, node.succeeds(t, "replay", "--sale=s", "--json"))
	assert.Equal(t, want, [3]int64{now.Total, now.Held, now.Sold})
	assert.Equal(t, &lastPurchase, now.SoldOutAt)
	assert.Contains(t, node.succeeds(t, "replay", "--sale=s"), "3: 1 paid, 0 expired, 1 cancelled, 1 open")
	assert.Contains(t, node.succeeds(t, "replay", "--sale=s", "--until", lastPurchase.Format(time.RFC3339Nano)),
		"33 sold + 7 held + 0 remaining = 40")
}

func TestFollowHasNoGapOrRepeatWhenTheNodeIsKilled(t *testing.T) {
	t.Parallel()
	server := rig.Serve(t, "--data", t.TempDir())
	node, path := tool(server.URL), filepath.Join(t.TempDir(), "followed.jsonl")
	node.succeeds(t, "sale", "create", "s", "--stock=100000")
	follower := rig.Start(t, node.command(t, "events", "--follow", "--output", path))
	caughtUp := func() {
		rig.Await(t, "the follower to have the whole log", func() error {
			followed, err := os.ReadFile(path)
			if log := node.succeeds(t, "events"); err == nil && string(followed) != log {
				err = fmt.Errorf("it has %d bytes and the log %d", len(followed), len(log))
			}
			return err
		})
	}
	caughtUp()
	for range 2 {
		node.succeeds(t, "load", "--sale=s", "--buyers=2000", "--batch=100")
		server.Restart(t)
	}
	node.succeeds(t, "load", "--sale=s", "--buyers=1")
	caughtUp()

	follower.Signal(os.Interrupt)
	assert.Zero(t, follower.Wait())
	assert.Contains(t, follower.Output(), "resuming")
}
