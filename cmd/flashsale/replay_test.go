package main

import (
	"encoding/csv"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/projections/replay"
	"flashsale/test/rig"
)

// takeMoney sells a coat and two caps with 5.00 of shipping, charges for them twice, and refunds a cap.
func takeMoney(t *testing.T, shop *client.Client) {
	t.Helper()
	ctx := t.Context()
	_, _, err := shop.CreateSale(ctx, "shop", client.Terms{
		Currency: "USD", Price: new(int64(1050)), PerUserLimit: new(int64(0)),
		Items: []client.Item{{ID: "coat", Stock: 5, Price: new(int64(17999))}, {ID: "cap", Stock: 5}},
	})
	require.NoError(t, err)
	order, _, err := shop.Reserve(ctx, "shop", client.Purchase{UserID: "ada", Lines: []client.Line{{Item: "coat"}, {Item: "cap", Quantity: 2}}})
	require.NoError(t, err)
	paid := client.Payment{ReservationID: order.ID, Outcome: "paid", Reference: "pay-1", Amount: new(int64(20599)), Subtotal: new(int64(20099))}
	_, err = shop.ReportPayment(ctx, paid)
	require.NoError(t, err)
	paid.Reference = "pay-2"
	_, err = shop.ReportPayment(ctx, paid)
	require.Equal(t, "reference_mismatch", client.Code(err))
	_, err = shop.RefundUnits(ctx, order.ID, client.Refund{Lines: []client.Line{{Item: "cap"}}, IdempotencyKey: "1"})
	require.NoError(t, err)
	_, err = shop.ReportPayment(ctx, client.Payment{ReservationID: order.ID, Outcome: "refunded", Reference: "pay-1", AmountRefunded: new(int64(1050))})
	require.NoError(t, err)
}

func TestTheAuditTheExportAndTheReplayAgreeOnMoney(t *testing.T) {
	t.Parallel()
	url := rig.Serve(t).URL
	node := tool(url)
	takeMoney(t, client.New(url, ""))
	node.succeeds(t, "sale", "create", "other", "--stock=1")

	audited := node.succeeds(t, "audit")
	assert.Contains(t, audited, "Revenue 195.49 USD, goods 190.49 USD, 1 charge to return")
	assert.Equal(t, 1, strings.Count(audited, "Revenue"), "the other sale has no money")

	records, err := csv.NewReader(strings.NewReader(node.succeeds(t, "events", "--format=csv"))).ReadAll()
	require.NoError(t, err)
	for column, want := range map[string]string{"revenue_change": "195.49", "goods_change": "190.49", "amount_to_return_change": "205.99"} {
		sum := new(big.Rat)
		for _, record := range records[1:] {
			if change, given := new(big.Rat).SetString(record[slices.Index(records[0], column)]); given {
				sum.Add(sum, change)
			}
		}
		assert.Equal(t, want, sum.FloatString(2), column)
	}

	text := node.succeeds(t, "replay", "--sale=shop")
	for _, line := range []string{
		`Revenue +195.49 USD, after refunds of 10.50 USD`, `Goods +190.49 USD`, `To return +1 charge, of 205.99 USD`,
		`coat +5 +4 +0 +1 +179.99 `, `cap +5 +4 +0 +1 +10.50 `, `FROM +REVENUE +GOODS +REFUNDED +CHARGES TO RETURN`,
	} {
		assert.Regexp(t, "(?m)^"+line, text)
	}
	asJSON := node.succeeds(t, "replay", "--sale=shop", "--json")
	assert.Equal(t, "19549", decoded[replay.Report](t, asJSON).Money.Revenue.String())

	path := filepath.Join(t.TempDir(), "events.jsonl")
	node.succeeds(t, "events", "--output", path)
	assert.JSONEq(t, asJSON, node.succeeds(t, "replay", "--sale=shop", "--json", "--file", path))
	node.fails(t, exitFailure, "no such sale", "replay", "--sale=mistyped", "--file", path)
	node.succeeds(t, "events", "--format=csv", "--output", path)
	node.fails(t, exitFailure, "must be JSON Lines", "replay", "--sale=shop", "--file", path)
}

func TestAReplayRefusesAnExportWithEventsMissingOrRepeated(t *testing.T) {
	t.Parallel()
	url := rig.Serve(t).URL
	node := tool(url)
	takeMoney(t, client.New(url, ""))
	whole, path := node.succeeds(t, "events"), filepath.Join(t.TempDir(), "events.jsonl")
	lines := slices.Collect(strings.Lines(whole))
	for cause, export := range map[string]string{
		"lacks revision":   node.succeeds(t, "events", "--types=SaleCreated,StockReserved,ChargeRecorded"),
		"repeats revision": whole + linesAfter(lines, "ReservationConfirmed"),
	} {
		require.NoError(t, os.WriteFile(path, []byte(export), 0o600))
		assert.Empty(t, node.fails(t, exitFailure, cause, "replay", "--sale=shop", "--file", path).stdout)
	}
}

func linesAfter(lines []string, part string) string {
	return strings.Join(lines[slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, part) })+1:], "")
}
