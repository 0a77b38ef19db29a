package payments

import (
	"encoding/json"
	"fmt"
	"math/big"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func parsePaid(members string) (*pb.Step, *pb.Refusal) {
	return Parse([]byte(`{"reservation_id":"r","outcome":"paid",`+members+`}`), pb.Source_http)
}

func TestANoticeAsJavaAndDotNetWriteIt(t *testing.T) {
	want := &pb.Step{
		ReservationId: "r", Action: pb.Step_refunded, Source: pb.Source_kafka, Reference: "a+1", Currency: "USD",
		AmountRefunded: &pb.Amount{Value: &pb.Amount_Whole{Whole: 5}}, Lines: []*pb.Line{{Item: "cap", Quantity: 2}},
	}
	for _, notice := range []string{
		`{"reservationId":"r","outcome":"REFUNDED","reference":"a+1","currency":"usd","amountRefunded":5,"lines":[{"item":"cap","quantity":2,"unitPrice":1}]}`,
		`{"ReservationId":"r","Outcome":"Refunded","Reference":"a\u002B1","Currency":"USD","AmountRefunded":5,"Lines":[{"Item":"cap","Quantity":2}]}`,
		`{"reservation_id":"r","outcome":"refunded","reference":"a+1","currency":"Usd","amount_refunded":5,"lines":[{"item":"cap","quantity":2}],
		  "reservationId":"other","amountRefunded":6}`,
	} {
		step, refusal := Parse([]byte(notice), pb.Source_kafka)
		require.Nil(t, refusal, notice)
		require.True(t, proto.Equal(want, step), "%s gave %v", notice, step)
	}
}

func TestAMalformedNoticeIsToldThePlaceAndTheCause(t *testing.T) {
	for notice, detail := range map[string]string{
		`{"reservation_id":"r" "outcome":"paid"}`:   `invalid character '"' after object value (expecting ',' or '}'), at byte 22`,
		`{"lines":[{"item":'cap'}]}`:                "at byte 18",
		`{"reservation_id":"r"`:                     "unexpected EOF, at byte 21",
		`{"reservationId":"r","ReservationId":"s"}`: `"ReservationId" is given twice`,
		`{"amount":1,"amount":2}`:                   `"amount" is given twice, at byte 12`,
		`[]`:                                        "must be a JSON object",
		" \n":                                       "is empty",
	} {
		_, refusal := Parse([]byte(notice), pb.Source_http)
		assert.Equal(t, pb.Refusal_malformed_request, refusal.GetCode(), notice)
		assert.Contains(t, refusal.GetDetail(), detail, notice)
	}
}

func describeAmount(amount *pb.Amount) string {
	switch value := amount.GetValue().(type) {
	case *pb.Amount_Whole:
		return fmt.Sprint("whole ", value.Whole)
	case *pb.Amount_Decimal:
		return "decimal " + value.Decimal
	case *pb.Amount_Unreadable:
		return "unreadable"
	default:
		return "absent"
	}
}

func TestAmountsAsPeopleSendThem(t *testing.T) {
	for want, values := range map[string][]string{
		"whole 9000":                   {`9000`, `9000.0`, `9e3`, `9.0E3`, `90000e-1`, `"9000"`, `"\u0039000"`},
		"whole 0":                      {`0`, `-0`, `0.0`, `0e99999999999`},
		"whole 9007199254740991":       {`9007199254740991`},
		"decimal 90.00":                {`90.00`, `"90.00"`},
		"decimal 90.0":                 {`"90.0"`},
		"decimal 179.99":               {`179.99`, `1.7999e2`, `"179.99"`},
		"decimal 0.05":                 {`0.05`, `5e-2`},
		"decimal 0.00":                 {`0.00`},
		"decimal 0.000000000000000000": {`1e-99999999999`},
		"decimal 1.333333333333333333": {"1." + strings.Repeat("3", 100_000)},
		"absent":                       {`null`},
		"unreadable":                   {`"90,00"`, `"$90"`, `""`, `"NaN"`, `"0x10"`, `true`, `[9000]`, `{"value":"90.00","currency":"EUR"}`},
	} {
		for _, value := range values {
			step, refusal := parsePaid(`"amount":` + value + `,"subtotal":` + value + `,"amount_refunded":` + value)
			require.Nil(t, refusal, "%.40s", value)
			for _, amount := range []*pb.Amount{step.GetAmount(), step.GetSubtotal(), step.GetAmountRefunded()} {
				assert.Equal(t, want, describeAmount(amount), "%.40s", value)
			}
		}
	}
	for _, value := range []string{`-1`, `"-1"`, `-0.01`, `9007199254740992`, `9007199254740991.5`, `1e16`, `1e99999999999`, strings.Repeat("9", 100_000)} {
		for _, field := range []string{"amount", "subtotal", "amount_refunded"} {
			_, refusal := parsePaid(`"` + field + `":` + value)
			assert.Equal(t, pb.Refusal_invalid_request, refusal.GetCode(), "%.40s", value)
			assert.Regexp(t, `^`+field+` must be .*smallest unit.{0,80}$`, refusal.GetDetail())
		}
	}
}

// FuzzAmounts holds the reading of amounts against exact fractions.
func FuzzAmounts(f *testing.F) {
	for _, seed := range []string{"9000", "90.00", "-0.0", "1.5e1", "12e-7", "0.0012E+4", "9007199254740991.01"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, number string) {
		_, exponent, _ := strings.Cut(strings.ToLower(number), "e")
		if !jsonNumber.MatchString(number) || len(exponent) > 4 {
			return
		}
		exact, _ := new(big.Rat).SetString(number)
		step, refusal := parsePaid(`"amount":` + number)
		require.Equal(t, exact.Sign() >= 0 && exact.Cmp(big.NewRat(domain.MaxAmount, 1)) <= 0, refusal == nil)
		if refusal != nil {
			return
		}
		kind, text, _ := strings.Cut(describeAmount(step.GetAmount()), " ")
		require.Regexp(t, `^\d{1,16}(\.\d{1,18})?$`, text)
		read, _ := new(big.Rat).SetString(text)
		lost := new(big.Rat).Sub(exact, read)
		require.True(t, lost.Sign() == 0 || kind == "decimal" && lost.Sign() > 0 && lost.Cmp(big.NewRat(1, 1e18)) < 0, "%s was read as %s", number, text)
	})
}

func TestACurrencyThatIsNoTextMatchesNone(t *testing.T) {
	for _, value := range []string{`{"code":"USD"}`, `["USD"]`, `true`, `840`, `"USD\u0000"`, `"` + strings.Repeat("U", 200) + `"`} {
		step, refusal := parsePaid(`"currency":` + value)
		require.Nil(t, refusal, value)
		_, known := domain.Decimals(step.GetCurrency())
		assert.True(t, step.GetCurrency() != "" && !known, value)
	}
}

func TestGoodsAsPeopleSendThem(t *testing.T) {
	for members, want := range map[string]*pb.Step{
		`"lines":[{"item":42},{"item":"cap","quantity":"2","unit_price":5,"tax":{}}]`: {Lines: []*pb.Line{{Item: "42", Quantity: 1}, {Item: "cap", Quantity: 2}}},
		`"item":"cap","quantity":2.0`:            {Item: "cap", Quantity: 2},
		`"lines":[],"item":"","quantity":0`:      {},
		`"lines":null,"item":null,"quantity":""`: {},
		`"quantity":{"unit":"kg"}`:               {},
		`"quantity":1e999`:                       {Quantity: domain.MaxQuantity + 1},
	} {
		step, refusal := parsePaid(members)
		require.Nil(t, refusal, members)
		want.ReservationId, want.Action, want.Source = "r", pb.Step_paid, pb.Source_http
		assert.True(t, proto.Equal(want, step), "%s gave %v", members, step)
	}
	for members, cause := range map[string]string{
		`"lines":{"data":[]}`:                                    "lines must be a list",
		`"lines":["cap"]`:                                        "lines[0]: a line must be an object",
		`"lines":[{"item":"cap"},{"sku":"coat"}]`:                "lines[1]: item is required",
		`"lines":[{"item":"cap","quantity":0}]`:                  "lines[0]: quantity must be",
		`"lines":[{"item":"cap","quantity":"two"}]`:              "lines[0]: quantity must be",
		`"lines":[{"item":"a","quantity":1000000},{"item":"b"}]`: "lines[1]: the quantities add up",
		`"item":{"name":"cap"}`:                                  "item must be",
		`"item":"` + strings.Repeat("x", 129) + `"`:              "item must be",
		`"quantity":1.5`:                                         "quantity must be",
		`"quantity":-1`:                                          "quantity must be",
	} {
		step, refusal := parsePaid(members)
		require.Nil(t, refusal, members)
		assert.Contains(t, step.GetUnreadableGoods(), cause)
		assert.True(t, step.GetLines() == nil && step.GetItem() == "" && step.GetQuantity() == 0, members)
	}
}

func TestSixtyNoticesWithAMebibyteOfLinesAreRefusedCheaply(t *testing.T) {
	const senders = 60
	noticeOf := func(lines int) []byte {
		return []byte(`{"reservation_id":"r","outcome":"refunded","lines":[` + strings.Repeat("{},", lines-1) + `{}]}`)
	}
	_, refusal := Parse(noticeOf(domain.MaxCartLines), pb.Source_http)
	require.Nil(t, refusal)

	// An empty line is the shortest. Making a list of them once took a gigabyte for the sixty.
	notice := noticeOf(maxMessageBytes/len("{},") - 20)
	require.True(t, json.Valid(notice))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var sending sync.WaitGroup
	for range senders {
		sending.Go(func() {
			_, refusal := Parse(notice, pb.Source_http)
			assert.Equal(t, invalid("lines may hold at most 20").Error(), refusal.Error())
		})
	}
	sending.Wait()
	runtime.ReadMemStats(&after)
	t.Logf("%d bytes in %d allocations", after.TotalAlloc-before.TotalAlloc, after.Mallocs-before.Mallocs)
	assert.Less(t, (after.TotalAlloc-before.TotalAlloc)/senders, uint64(len(notice))*5/2, "bytes for each")
	assert.Less(t, (after.Mallocs-before.Mallocs)/senders, uint64(200), "allocations for each")
}
