package itemfile

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"flashsale/gateway/api"
	"flashsale/internal/domain"
)

var inEuros = Options{Currency: "EUR"}

func mustRead(t *testing.T, text string, options Options) api.ItemFile {
	t.Helper()
	file, err := Read([]byte(text), options)
	require.NoError(t, err)
	return file
}

// itemsOf has a string for each item, without its row.
func itemsOf(file api.ItemFile) (items []string) {
	for _, item := range file.Items {
		price := "-"
		if item.Price != nil {
			price = fmt.Sprint(*item.Price)
		}
		items = append(items, fmt.Sprintf("%s|%d|%s|%s|%d", item.ID, item.Stock, item.Name, price, item.PerUserLimit))
	}
	return items
}

func badRowsOf(file api.ItemFile) (rows []string) {
	for _, bad := range file.BadRows {
		rows = append(rows, fmt.Sprint(bad.Row, " ", bad.Detail))
	}
	return rows
}

const clean = `id,stock,name,price,per_user_limit
007,1200,Café chair,1299.5,2
TV-55,0,"TV, 55""",19.99,
`

func savedForms(t testing.TB) map[string]string {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(
		"id\tname\tper_user_limit\tstock\tprice\r\n007\tCafé chair\t2\t1200\t1299.5\r\nTV-55\tTV, 55\"\t\t0\t19.99\r\n")
	require.NoError(t, err)
	return map[string]string{
		"clean":                clean,
		"Excel's CSV UTF-8":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"Excel for Macintosh":  strings.ReplaceAll(clean, "\n", "\r"),
		"Excel's Unicode text": wide,
		"German Excel":         "sep=;\nid;stock;name;price;per_user_limit\n007;1.200;Café chair;1.299,50 €;2\nTV-55;0;\"TV, 55\"\"\";19,99 €;\n;;;;\n",
		"French Excel":         "id;stock;name;price;per_user_limit\n007;1\u202f200;Café chair;1\u00a0299,5;2\nTV-55;0;TV, 55\";19,99;\n",
		"formatted in Sheets":  "id,stock,name,price,per_user_limit\n007,\"1,200\",Café chair,\"€1,299.50\",2.0\nTV-55,0.00,\"TV, 55\"\"\",EUR 19.99,0",
		"a title and a total":  "Black Friday; all stock,,,,\n\n,,,,\n" + clean + "\nTotal,1200,,,\n",
		"a title on two lines": "\"Black Friday\nAll stock\";;;;\nid;stock;name;price;per_user_limit\n007;1200;Café chair;1299,5;2\nTV-55;0;TV, 55\";19,99;\nGesamtsumme;1200\n",
		"an id kept as text":   strings.Replace(clean, "007", `="007"`, 1),
		"other headers":        "Notes|Per User Limit|PRICE (EUR)|Title|Qty| SKU |\nx|2|1299.5|Café chair|1200|007|\n\xff||19.99|TV, 55\"|0|TV-55|\n",
		"padded":               "id , stock, name, price, per_user_limit\n \n\u200b007\u00a0, 1200 , Cafe\u0301  chair ,1299.500,2\n\nTV-55 ,０, \"TV,\n55\"\"\", 1.999E+01\n",
	}
}

func TestAFileGivesTheSameItemsHoweverItWasSaved(t *testing.T) {
	for name, text := range savedForms(t) {
		file := mustRead(t, text, inEuros)
		assert.Empty(t, badRowsOf(file), name)
		assert.Equal(t, []string{"007|1200|Café chair|129950|2", `TV-55|0|TV, 55"|1999|0`}, itemsOf(file), name)
	}
}

func TestEveryBadRowIsNamedByItsNumberInASpreadsheet(t *testing.T) {
	file := mustRead(t, `id,stock,name,price
A,1,"two
lines",5

,2,,5
B,-3,,five
a,1,,5
C,1,Caf`+"\xe9"+`,5
4.00638E+12,1,,5
D,1,,19,99
E,,#N/A,
"F"x,1,,5
`+strings.Repeat("G", domain.MaxItemIDBytes+1)+`,1,,5
H,1.5,,$5
B,1,,5
I,2,,5
Total,99,,5
`, inEuros)
	assert.Equal(t, []string{"A|1|two lines|500|0", "I|2||500|0"}, itemsOf(file))
	assert.Equal(t, []string{
		"4 id (A4): it is empty",
		`5 stock (B5): "-3" is negative; price (D5): "five" is not a price in EUR`,
		`6 id (A6): "a" repeats the id of row 2`,
		"7 name (C7): it is not UTF-8, or has lost a character; save the file as CSV UTF-8",
		"8 id (A8): 4.00638E+12 is a long number that a spreadsheet has rounded; format the column as text, and enter it again",
		"9 it has more cells than the header; put quotes around a cell that holds a ','",
		"10 stock (B10): it is empty; name (C10): #N/A is a spreadsheet's error; price (D10): it is empty, and the sale has no price of its own",
		"11 a quoted cell has a stray quote, or text after its closing quote",
		fmt.Sprintf("12 id (A12): it is %d bytes long, and the most is %d", domain.MaxItemIDBytes+1, domain.MaxItemIDBytes),
		`13 stock (B13): "1.5" is not a whole number; price (D13): "$5" is not a price in EUR`,
		`14 id (A14): "B" repeats the id of row 5`,
		`16 id (A16): "Total" looks like a row of totals, and is not the sum of the rows above it`,
	}, badRowsOf(file))
}

func TestAnAmbiguousNumberIsReadOnlyIfTheFileSettlesIt(t *testing.T) {
	const ambiguous = -1
	for _, c := range []struct {
		currency, price, others string
		want                    int64
	}{
		{"EUR", "1.234", "5", ambiguous}, {"EUR", "1,234", "5", ambiguous}, {"JPY", "1,000", "5", ambiguous},
		{"EUR", "1.500", "0.5", ambiguous}, {"EUR", "1,234", "0.5\nC;1;0,5", ambiguous}, {"KWD", "1,250", "5", ambiguous},
		{"EUR", "1.234", "0,5", 123400}, {"EUR", "1,234", "0.5", 123400}, {"JPY", "¥1,000", "1,000,000", 1000},
		{"KWD", "1.250", "5", 1250}, {"KWD", "1,250", "0,5", 1250}, {"KWD", "1.250", "0,5", 1250000},
		{"INR", "₹1,23,456.50", "5", 12345650}, {"CHF", "1'234.5", "5", 123450}, {"USD", "$.5", "5", 50}, {"USD", "5e-2", "5", 5},
	} {
		file := mustRead(t, "id;stock;price\nA;1;"+c.price+"\nB;1;"+c.others, Options{Currency: c.currency})
		if c.want == ambiguous {
			require.Len(t, file.BadRows, 1, c)
			assert.Contains(t, file.BadRows[0].Detail, fmt.Sprintf("price (C2): %q is ambiguous", c.price), c)
		} else if assert.Empty(t, file.BadRows, c) {
			assert.Equal(t, c.want, *file.Items[0].Price, c)
		}
	}
	assert.Contains(t, badRowsOf(mustRead(t, "id;stock\nA;1.000", Options{}))[0], `stock (B2): "1.000" is ambiguous`)
	assert.Contains(t, badRowsOf(mustRead(t, "id;stock;price\nA;1;0.125", inEuros))[0], "too many decimals")
}

func TestAnUnquotedDecimalCommaIsNotTakenForTheNextColumn(t *testing.T) {
	const header = "id,stock,price,per_user_limit\n"
	file := mustRead(t, header+"A,1,19,99,\nB,1,5,2\nC,1,5.50,2,\n", inEuros)
	assert.Equal(t, []string{"2 it has more cells than the header; put quotes around a cell that holds a ','"}, badRowsOf(file))
	assert.Equal(t, []string{"A|1||1900|2", "B|1||500|2"}, itemsOf(mustRead(t, header+"A,1,19,2,\nB,1,5,2,\n", inEuros)))
}

const shopifyProducts = `Handle,Title,Body (HTML),Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant SKU,Variant Inventory Qty,Variant Price,Variant Compare At Price,Image Src
tee,Plain Tee,"<p>Soft,
and ""light""</p>",Size,S,Colour,Red,TEE-S,4,20.00,30.00,a.jpg
tee,,,,M,,Red,'0042,0,21.00,,
tee,,,,,,,,,,,b.jpg
mug,Mug,,Title,Default Title,,,MUG,7,8.50,,
`

func TestShopifysProducts(t *testing.T) {
	file := mustRead(t, shopifyProducts+"cap,Cap,,Title,Default Title,,,,2,5,,\n", inEuros)
	assert.Equal(t, []string{"TEE-S|4|Plain Tee - S / Red|2000|0", "0042|0|Plain Tee - M / Red|2100|0", "MUG|7|Mug|850|0"}, itemsOf(file))
	assert.Equal(t, []string{"6 Variant SKU (H6): it is empty"}, badRowsOf(file))

	withoutSKUs := mustRead(t, strings.NewReplacer("TEE-S", "", "'0042", "", "MUG", "").Replace(shopifyProducts)+"Total,,,,,,,,11,49.50,,", Options{})
	assert.Empty(t, withoutSKUs.BadRows)
	assert.Equal(t, []string{"tee/S/Red|4|Plain Tee - S / Red|-|0", "tee/M/Red|0|Plain Tee - M / Red|-|0", "mug|7|Mug|-|0"}, itemsOf(withoutSKUs))
	assert.Contains(t, withoutSKUs.Notes, "The prices were left out, since the sale has no currency.")
}

const shopifyInventory = `Handle,Title,Option1 Value,SKU,Location,Committed (not editable),Available (not editable),On hand (current),On hand (new)
tee,Tee,S,TEE-S,Depot,2,4,6,
tee,Tee,S,TEE-S,Shop,0,3,3,
tee,Tee,M,TEE-M,Depot,not stocked,not stocked,not stocked,
tee,Tee,S,TEE-S,Shop,0,3,3,
mug,Mug,Default Title,TEE-M,Shop,0,9,9,
cap,Cap,Default Title,CAP,Depot,2,-2,0,
cap,Cap,Default Title,CAP,Shop,0,5,5,
`

func TestShopifysInventoryIsAddedUpOverLocations(t *testing.T) {
	file := mustRead(t, shopifyInventory, Options{})
	assert.Equal(t, []string{"TEE-S|7|Tee - S|-|0", "TEE-M|0|Tee - M|-|0"}, itemsOf(file))
	assert.Equal(t, []string{
		`5 SKU (D5): "TEE-S" repeats the id of row 2`,
		`6 SKU (D6): "TEE-M" repeats the id of row 4`,
		`7 Available (not editable) (G7): "-2" is negative; the whole item "CAP" is left out, with its other locations`,
	}, badRowsOf(file))
}

func TestAnItemWithABadLocationIsLeftOutWhole(t *testing.T) {
	const header, mugs = "Handle,Title,SKU,Location,Available\n", "mug,Mug,MUG,Depot,1\nmug,Mug,MUG,Shop,2\n"
	const depot, shop = "cap,Cap,CAP,Depot,5\n", "cap,Cap,CAP,Shop,4\n"
	for _, bad := range []string{"cap,Cap,CAP,Van,-2\n", "cap,Cap,CAP,Van,\n", "cap,Cap, red,CAP,Van,-2\n", "cap,\"Cap\" red,CAP,Van,-2\n"} {
		for _, caps := range []string{bad + depot + shop, depot + bad + shop, depot + shop + bad} {
			for _, options := range []Options{{}, {Restocked: []string{"CAP", "MUG"}}} {
				file := mustRead(t, header+caps+mugs, options)
				require.Len(t, file.Items, 1, caps)
				assert.Contains(t, itemsOf(file)[0], "MUG|3|")
				require.Len(t, file.BadRows, 1, caps)
				assert.Contains(t, file.BadRows[0].Detail, "is left out, with its other locations")
				assert.Contains(t, file.Notes, "Stock was added up over locations. Rows added to an earlier one: 1.")
			}
		}
	}
}

func TestALocationWhoseRowHasNoSoundIDIsNotMissedFromASum(t *testing.T) {
	const header = "Handle,Title,Option1 Value,SKU,Location,Available\n"
	const depot, shop = "cap,Cap,S,CAP,Depot,5\n", "cap,Cap,S,CAP,Shop,4\n"
	const large = "cap,Cap,L,BIG,Depot,1\ncap,Cap,L,BIG,Shop,1\ncap,Cap,L,BIG,Van,1\n"
	for _, bad := range []string{
		"cap,Cap,S,,Van,7\n", "cap,Cap,S,#N/A,Van,7\n", "cap,Cap,S,4.00638E+12,Van,7\n", "cap,Cap,,,Van,7\n", "cap,Cap,,,Van,\n",
		",,,,Van,7\n", "cap,Cap,S,,,7\n", "cap,Cap,S,CAPP,Van,7\n", "cap,Cap,S,BIG,Van,7\n", "\"cap\"x,Cap,S,CAP,Van,7\n",
	} {
		for _, caps := range []string{bad + depot + shop, depot + bad + shop, depot + shop + bad} {
			for _, options := range []Options{{}, {Restocked: []string{"CAP", "BIG"}}} {
				file := mustRead(t, header+large+caps, options)
				require.Len(t, file.Items, 1, caps)
				assert.Contains(t, itemsOf(file)[0], "BIG|3|", caps)
				assert.Contains(t, strings.Join(badRowsOf(file), "\n"), "is left out, with its other locations", caps)
			}
		}
	}
	assert.Equal(t, []string{`3 SKU (D3): it is empty; the whole item "CAP" is left out, with its other locations`},
		badRowsOf(mustRead(t, header+depot+"cap,Cap,S,,Van,7\n"+shop+large, Options{})))
	assert.Equal(t, []string{"BIG|3|Cap - L|-|0"}, itemsOf(mustRead(t, header+depot+"cap,Cap,S,CAP,,7\n"+large, Options{})))

	anotherVariant := mustRead(t, header+depot+shop+"cap,Cap,M,,Van,7\n", Options{})
	assert.Equal(t, []string{"CAP|9|Cap - S|-|0"}, itemsOf(anotherVariant))
	withoutOptions := mustRead(t, "Handle,SKU,Location,Available\ncap,CAP,Depot,5\ncap,,Depot,1\ncap,BIG,Shop,2\ncap,BIG,Depot,2\n", Options{})
	assert.Equal(t, []string{"CAP|5||-|0", "BIG|4||-|0"}, itemsOf(withoutOptions))
}

func TestAPaddedQuotedCellIsReadAlikeWithEverySeparator(t *testing.T) {
	for _, separator := range []string{",", ";", "|", "\t"} {
		text := "id,note, \"name\",stock\n \"A\",, \"one, \"\"two\"\"\",1\nTV 55\",, \"three\",2\n"
		file := mustRead(t, strings.ReplaceAll(text, ",", separator), Options{})
		name := strings.Join(strings.Fields("one"+separator+` "two"`), " ")
		assert.Equal(t, []string{"A|1|" + name + "|-|0", `TV 55"|2|three|-|0`}, itemsOf(file), "%q", separator)
	}
}

const wooProducts = "\ufeff" + `ID,Type,SKU,Name,"In stock?",Stock,"Sale price","Regular price",Parent
1,variable,coat,Coat,1,,,,
2,variation,coat-s,"Coat - S",1,3,"79,90",99,coat
3,"simple, virtual",'-gift,Gift,1,50,,10,
4,grouped,set,Set,1,,,,
5,simple,belt,Belt,1,,,10,
6,variable,hat,Hat,1,9,,,
7,variation,hat-s,"Hat - S",1,parent,,10,hat
8,simple,sock,Sock,0,'-2,,10,
`

func TestWooCommercesProducts(t *testing.T) {
	file := mustRead(t, wooProducts, Options{Currency: "EUR", SaleHasPrice: true})
	assert.Equal(t, []string{"coat-s|3|Coat - S|7990|0", "-gift|50|Gift|1000|0"}, itemsOf(file))
	assert.Equal(t, []string{
		"6 Stock (F6): it is empty, as it is for a product whose stock the shop does not track",
		"7 Stock (F7): the product's variations share one count; give each variation a count of its own",
		"8 Stock (F8): the product's variations share one count; give each variation a count of its own",
		`9 Stock (F9): "-2" is negative`,
	}, badRowsOf(file))
	named := mustRead(t, wooProducts, Options{Currency: "EUR", Headers: map[Column]string{ID: "id", Price: "Regular price", Name: ""}})
	assert.Equal(t, []string{"2|3||9900|0", "3|50||1000|0"}, itemsOf(named))
}

func TestASalePriceThatHasRunOutIsNotTaken(t *testing.T) {
	file := mustRead(t, `SKU,Stock,Regular price,Sale price,Date sale price ends
over,1,20,10,2030-11-27 23:59:59
today,1,20,10,2030-11-29 23:59:59
endless,1,20,10,
unclear,1,20,10,01/12/2030 23:59
none,1,20,,01/12/2030 23:59
`, Options{Currency: "EUR", Now: time.Date(2030, 11, 30, 6, 0, 0, 0, time.UTC)})
	assert.Equal(t, []string{"over|1||2000|0", "today|1||1000|0", "endless|1||1000|0", "none|1||2000|0"}, itemsOf(file))
	assert.Equal(t, []string{
		`5 Date sale price ends (E5): "01/12/2030" is not a date such as 2030-11-30, so the sale price may have run out`,
	}, badRowsOf(file))
}

func TestASalePriceThatHasNotStartedIsNotTaken(t *testing.T) {
	file := mustRead(t, `SKU,Stock,Regular price,Sale price,Date sale price starts,Date sale price ends
tomorrow,1,20,10,2030-12-01 0:00:00,
later,1,20,10,2030-12-24 0:00:00,2030-12-26 23:59:59
today,1,20,10,2030-11-30 0:00:00,
always,1,20,10,,
unclear,1,20,10,01/12/2030 0:00,
over,1,20,10,01/11/2030 0:00,2030-11-02 23:59:59
`, Options{Currency: "EUR", Now: time.Date(2030, 11, 30, 6, 0, 0, 0, time.UTC)})
	assert.Equal(t, []string{"tomorrow|1||2000|0", "later|1||2000|0", "today|1||1000|0", "always|1||1000|0", "over|1||2000|0"}, itemsOf(file))
	assert.Equal(t, []string{
		`6 Date sale price starts (E6): "01/12/2030" is not a date such as 2030-11-30, so the sale price may not have started`,
	}, badRowsOf(file))
}

func TestWhatOnlyLooksLikeAnItemIsABadRow(t *testing.T) {
	file := mustRead(t, `id,name,stock
A,,5
Total Recall,,5
Total Care,,3
Total (3 items),,13
4E+12,,1
B,"Big TV,5
C,Small 20",6
`, Options{})
	assert.Equal(t, []string{"A|5||-|0", "Total Recall|5||-|0", "Total Care|3||-|0"}, itemsOf(file))
	assert.Equal(t, []string{
		`5 id (A5): "Total (3 items)" looks like a row of totals, since its stock is the sum of the rows above it`,
		"6 id (A6): 4E+12 is a long number that a spreadsheet has rounded; format the column as text, and enter it again",
		"7 name (B7): its quote is closed only on a later line, so it seems to have taken in the rows up to there",
	}, badRowsOf(file))
}

func TestARestockIsMatchedToTheSalesItems(t *testing.T) {
	file := mustRead(t, "id,stock,price\ntee-m,1,x\ncap ,2,\ncap,3,\nCAP,4,\nhat,5,\nTEE-M,6,\n", Options{Restocked: []string{"TEE-M", "cap", "cap "}})
	assert.Equal(t, []string{"TEE-M|1||-|0", "cap |2||-|0", "cap|3||-|0"}, itemsOf(file))
	assert.Equal(t, []string{
		`5 id (A5): "CAP" could be the sale's item "cap" or "cap "`,
		`6 id (A6): the sale has no item "hat"`,
		`7 id (A7): "TEE-M" repeats the id of row 2`,
	}, badRowsOf(file))
}

func TestAFileThatWillNotDoIsRefusedWhole(t *testing.T) {
	for text, cause := range map[string]string{
		" \n":                                  "the file is empty",
		"id,stock\n,\n":                        "no items below its header",
		"PK\x03\x04":                           "save the sheet as CSV",
		"Stock list\nSKU;Berlin;Paris\nA;1;2":  `name one as stock=HEADER (row 2 has "SKU", "Berlin", "Paris")`,
		"A,1\nB,2":                             "no column is known to be id",
		"i\x00d\x00,\x00s\x00x\x00":            "row 1 is not UTF-8",
		"id,stock,Stock\nA,1,2":                "the columns B and C could both be stock",
		"id,stock,price\nA,1,5":                "need a currency",
		"id,stock,note\nA,1,\"x\nB,2,\nC,3,\n": "row 2: a quote in it is not closed",
		"\"id,stock\nA,1\n":                    "row 1: a quote in it is not closed",
		"id,stock,name\nTV 55\",5,\"Big\nscreen,4,x\"\n":     "row 2: a quote in it is not closed",
		"id,stock\nA,1" + strings.Repeat(",", 2*maxRowBytes): "row 2: it is over",
	} {
		_, err := Read([]byte(text), Options{})
		assert.ErrorContains(t, err, cause, "%.40q", text)
	}
	_, err := Read([]byte(clean), Options{Currency: "EUR", Headers: map[Column]string{Name: "Label"}})
	assert.ErrorContains(t, err, `no column has the header "Label"`)
}

func TestReadingStopsAtTheLimit(t *testing.T) {
	var text strings.Builder
	text.WriteString("id,stock\n")
	for i := range domain.MaxItems {
		fmt.Fprintf(&text, "item-%d,1\n", i)
	}
	require.Len(t, mustRead(t, text.String()+fmt.Sprintf("Total,%d\n", domain.MaxItems), Options{}).Items, domain.MaxItems)
	// Had the open quote been reached, it would be the error.
	_, err := Read([]byte(text.String()+"one-more,1\n\"open\n\n"), Options{})
	assert.ErrorContains(t, err, fmt.Sprintf("row %d is the first too many", domain.MaxItems+2))
	_, err = Read([]byte("id,stock\n"+strings.Repeat("A,x\n", domain.MaxItems+1)+"\"open\n\n"), Options{})
	assert.ErrorContains(t, err, `bad rows; the first is row 2: stock (B2): "x"`)
}

// FuzzRead holds whatever is read to the rules for a sale's items, and to reading the same once it is written cleanly.
func FuzzRead(f *testing.F) {
	for _, text := range savedForms(f) {
		f.Add([]byte(text), false)
	}
	for _, text := range []string{shopifyProducts, shopifyInventory, wooProducts} {
		f.Add([]byte(text), false)
		f.Add([]byte(text), true)
	}
	f.Fuzz(func(t *testing.T, text []byte, restock bool) {
		options := Options{Currency: "EUR", SaleHasPrice: true}
		if restock {
			options.Restocked = []string{"TEE-S", "tee-s", "MUG", "coat-s"}
		}
		file, err := Read(text, options)
		if err != nil {
			return
		}
		rows, appearances := map[int]bool{}, map[string]bool{}
		for _, bad := range file.BadRows {
			require.False(t, rows[bad.Row] || bad.Detail == "", bad)
			rows[bad.Row] = true
		}
		for _, item := range file.Items {
			appearance := domain.Appearance(item.ID)
			require.False(t, rows[item.Row] || appearance == "" || appearances[appearance] && !restock, item)
			rows[item.Row], appearances[appearance] = true, true
			require.True(t, utf8.ValidString(item.ID+item.Name) && len(item.ID) <= domain.MaxItemIDBytes && len(item.Name) <= domain.MaxNameBytes, item)
			require.True(t, item.Stock >= 0 && item.Stock <= domain.MaxStock && (item.Price == nil || *item.Price >= 0), item)
			if file.Layout == string(plain) && !restock {
				quoted := `"` + strings.ReplaceAll(item.ID, `"`, `""`) + `"`
				again := mustRead(t, fmt.Sprintf("id,stock\n%s,%d\n", quoted, item.Stock), Options{})
				require.Equal(t, []string{fmt.Sprintf("%s|%d||-|0", item.ID, item.Stock)}, itemsOf(again))
			}
		}
	})
}
