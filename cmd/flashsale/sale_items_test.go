package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/gateway/itemfile"
	"flashsale/test/rig"
)

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "stock.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestASaleIsCreatedAndRestockedFromAFile(t *testing.T) {
	t.Parallel()
	node := tool(rig.Serve(t).URL)
	file := "--items-file=" + saved(t, "Code;Stock;Name;Price;Per user limit\nS;5;Small;19,90;2\nM;-1;Medium;;\nL;3;Large;;\n;4;;;\nXL;0;;;\n")
	create := []string{"sale", "create", "s", file, "--currency=eur", "--price=25"}
	node.fails(t, exitFailure, `name one with --column id=HEADER (row 1 has "Code", "Stock"`, create...)

	create = append(create, "--column=id=code")
	refused := runToEnd(t, node.command(t, create...))
	assert.Equal(t, exitFailure, refused.exit)
	assert.Regexp(t, `(?s)row 3: Stock \(B3\): "-1" is negative\nrow 5: Code \(A5\): it is empty\n.*2 bad rows, so nothing was changed`, refused.stderr)

	create = append(create, "--skip-bad-rows")
	assert.Regexp(t, `Read 3 items with 8 units(?s:.*)2 +S +5 +19\.90 EUR +2 +Small`, node.succeeds(t, append(create, "--preview")...))
	node.fails(t, exitFailure, "not_found", "sale", "show", "s")
	sale := decoded[client.Sale](t, node.succeeds(t, append(create, "--json")...))
	require.Len(t, sale.Items, 3)
	assert.Equal(t, client.Item{ID: "S", Stock: 5, Name: "Small", Price: new(int64(1990)), PerUserLimit: 2, Metadata: map[string]string{}}, sale.Items[0])

	restock := []string{"sale", "restock", "s", file, "--column=id=Code", "--skip-bad-rows"}
	assert.Len(t, decoded[client.ItemFile](t, node.succeeds(t, append(restock, "--preview", "--json")...)).BadRows, 2)
	for range 2 {
		assert.Contains(t, node.succeeds(t, append(restock, "--idempotency-key=monday")...), "16 units")
	}
	withdrawal := node.command(t, "sale", "restock", "s", "--items-file=-", "--withdraw")
	withdrawal.Stdin = strings.NewReader("sku,qty\ns,10\nl,1\n")
	assert.Contains(t, runToEnd(t, withdrawal).stdout, "5 units")
}

func TestAPreviewShowsTheItemsAsTheFlagsLeaveThem(t *testing.T) {
	t.Parallel()
	node := tool(rig.Serve(t).URL)
	create := []string{
		"sale", "create", "s", "--items-file=" + saved(t, "id,stock\nS,5\nM,3\n"), "--currency=EUR", "--price=25", "--item-price=S=9.50",
		"--item-name=S=Small", "--item-limit=S=2", "--item-starts-at=S=2090-01-02T12:00:00Z", "--item-ends-at=S=2091-01-02T12:00:00Z",
	}
	assert.Regexp(t, `2 +S +5 +9\.50 EUR +2 +2090-.* 2091-.* Small\n`, node.succeeds(t, append(create, "--preview")...))
	node.fails(t, exitFailure, `--item-price names "XL"`, append(create, "--preview", "--item-price=XL=1")...)

	preview := decoded[listedFile](t, node.succeeds(t, append(create, "--preview", "--json")...))
	created := decoded[client.Sale](t, node.succeeds(t, append(create, "--json")...)).Items
	for i := range created {
		created[i].Metadata = nil
	}
	assert.Equal(t, created, preview.items())
}

func TestFlagsForItemsAreCheckedBeforeAnyCall(t *testing.T) {
	t.Parallel()
	const nobody = tool("http://127.0.0.1:1")
	for _, items := range []string{"S=5,M=5,L=5", "S=5, M=5", "S=5;M=5", "S=5 M=5", "size=9=5,size=10=5"} {
		nobody.fails(t, exitUsage, "looks like several items", "sale", "create", "s", "--item", items)
	}
	var quoted itemFlag
	require.NoError(t, quoted.UnmarshalText([]byte(`"S=5,M"=7`)))
	assert.Equal(t, itemFlag{ID: "S=5,M", Stock: 7}, quoted)

	nobody.fails(t, exitFailure, "need --items-file", "sale", "create", "s", "--stock=1", "--preview")
	nobody.fails(t, exitFailure, "need --items-file", "sale", "restock", "s", "1", "--preview")
	nobody.fails(t, exitFailure, "takes the place of the units", "sale", "restock", "s", "1", "--items-file=x")
	nobody.fails(t, exitFailure, "give the units", "sale", "restock", "s")
	nobody.fails(t, exitFailure, "is over 16 MiB", "sale", "create", "s", "--items-file", saved(t, strings.Repeat("\n", itemfile.MaxBytes+1)))
}

func TestAFlagGivesThePriceThatARowLacks(t *testing.T) {
	t.Parallel()
	node := tool(rig.Serve(t).URL)
	path := saved(t, "id,stock,price\nS,5,\nM,3,\nL,x,1\nXL,1,20\n")
	create := []string{"sale", "create", "s", "--items-file=" + path, "--currency=EUR", "--item-price=S=9.50"}
	refused := node.fails(t, exitFailure, "2 bad rows", append(create, "--preview")...)
	assert.Regexp(t, `row 3: price: it is empty, and neither --price nor --item-price gives one\nrow 4: stock`, refused.stdout)

	create = append(create, "--skip-bad-rows")
	for _, flag := range []string{"--item-price", "--item-name"} {
		node.fails(t, exitFailure, flag+` names "L", which is not among the items read from `+path, append(create, "--preview", flag+"=L=1")...)
	}
	sale := decoded[client.Sale](t, node.succeeds(t, append(create, "--json")...))
	assert.Nil(t, sale.Price)
	require.Len(t, sale.Items, 2)
	assert.Equal(t, []int64{950, 2000}, []int64{*sale.Items[0].Price, *sale.Items[1].Price})
}

func TestAPreviewRefusesAFileWhosePricesWereNotRead(t *testing.T) {
	t.Parallel()
	node := tool(rig.Serve(t).URL)
	path := saved(t, "SKU,Stock,RRP\nS,5,1500\nM,3,1800\n")
	preview := []string{"sale", "create", "s", "--items-file=" + path, "--currency=JPY", "--preview"}
	refused := node.fails(t, exitFailure, `item "S" has no price, as none was read from `+path+"; name the column with --column price=HEADER", preview...)
	assert.Contains(t, refused.stdout, `Columns that were not read: "RRP"`)
	node.fails(t, exitFailure, `item "M" has no price`, append(preview, "--item-price=S=1")...)

	assert.Regexp(t, `M +3 +1,?800 JPY`, node.succeeds(t, append(preview, "--column=price=RRP")...))
	node.succeeds(t, append(preview, "--price=0")...)
	node.succeeds(t, append(preview, "--item-price=S=1", "--item-price=M=0")...)
}
