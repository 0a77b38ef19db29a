package input_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/input"
	pb "flashsale/proto/flashsale/v1"
)

// listOf is a JSON list of entries, in which # stands for the place.
func listOf(count int, entry string) string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = strings.ReplaceAll(entry, "#", fmt.Sprint(i))
	}
	return "[" + strings.Join(entries, ",") + "]"
}

func TestACartIsReadAsPeopleWriteIt(t *testing.T) {
	cart := &pb.Purchase{UserId: "ann", Quantity: 3, Lines: []*pb.Line{{Item: "US 9½", Quantity: 1}, {Item: "42", Quantity: 2}}}
	for body, want := range map[string]*pb.Purchase{
		`{"lines":[{"item":"US 9½"},{"item":"42","quantity":2}]}`:                                                                             cart,
		`{"item":null,"quantity":null,"metadata":[],"early":null,"lines":[{"quantity":null,"item":"US 9\u00bd"},{"item":42,"quantity":2.0}]}`: cart,
		`{"item":42,"lines":null,"early":true,"metadata":{"k":"v"}}`:                                                                          {UserId: "ann", Quantity: 1, Item: "42", Early: true, Metadata: map[string]string{"k": "v"}},
	} {
		got, refusal := input.Purchase([]byte(body), "ann")
		require.Nil(t, refusal, body)
		assertSame(t, want, got, body)
	}
	largest, refusal := input.Purchase([]byte(`{"lines":`+listOf(20, `{"item":#,"quantity":50000}`)+`}`), "ann")
	require.Nil(t, refusal)
	assert.Equal(t, int64(1_000_000), largest.GetQuantity())
}

func TestABadCartNamesItsLineOnEveryRoute(t *testing.T) {
	for lines, cause := range map[string]string{
		`[]`:                            "lines is empty",
		`{"item":"a"}`:                  "lines must be a list",
		listOf(21, `{"item":"a"}`):      "lines[20]: lines may hold at most 20",
		`[{"item":"a"},null]`:           "lines[1]: a line must be a JSON object",
		`[{"item":"a"},{"quantity":1}]`: "lines[1]: item is required",
		`[{"item":9.5}]`:                "lines[0]: item must be a string",
		`[{"item":""}]`:                 "lines[0]: item must be 1 to 128",
		`[{"item":"a","qty":2}]`:        `lines[0]: unknown field "qty"`,
		`[{"item":"a","quantity":0}]`:   "lines[0]: quantity",
		`[{"item":"a"}],"quantity":1`:   "lines takes the place",
		`[{"item":"` + strings.Repeat("é", 65) + `"}]`:           "lines[0]: item is 130 bytes",
		`[{"item":"a","quantity":1000000},{"item":"b"}]`:         "lines[1]: the quantities add up",
		listOf(2, `{"item":"a","quantity":9223372036854775807}`): "lines[0]: quantity",
	} {
		body := `{"lines":` + lines + `}`
		_, single := input.Purchase([]byte(body), "ann")
		_, change := input.Step("id", pb.Step_change, []byte(body))
		_, refund := input.Step("id", pb.Step_refund, []byte(body))
		batch, refusal := input.Purchases([]byte(`{"purchases":[{"user_id":"ann","lines":` + lines + `},{"user_id":"bob"}]}`))
		require.Nil(t, refusal, body)
		require.Len(t, batch.Valid, 1)
		for _, refusal := range []*pb.Refusal{single, change, refund, batch.Refusals[0]} {
			assertRefused(t, refusal, pb.Refusal_invalid_request, cause, body)
		}
	}
}

func TestAStepHasOnlyWhatWasSent(t *testing.T) {
	for body, want := range map[string]*pb.Step{
		`{"item":42,"quantity":null}`:                   {Action: pb.Step_change, Item: "42"},
		`{"quantity":3}`:                                {Action: pb.Step_change, Quantity: 3},
		`{"lines":[{"item":"a"}],"restock":false}`:      {Action: pb.Step_refund, Quantity: 1, Lines: []*pb.Line{{Item: "a", Quantity: 1}}, NoRestock: true},
		`{"lines":null,"quantity":null,"restock":null}`: {Action: pb.Step_refund},
		`{"retake":true}`:                               {Action: pb.Step_confirm, Retake: true},
	} {
		got, refusal := input.Step("", want.GetAction(), []byte(body))
		require.Nil(t, refusal, body)
		want.Source = pb.Source_http
		assertSame(t, want, got, body)
	}
	for body, cause := range map[string]string{`{}`: "required", `{"item":"a","lines":[{"item":"a"}]}`: "takes the place", `{"restock":true}`: "unknown"} {
		_, refusal := input.Step("id", pb.Step_change, []byte(body))
		assertRefused(t, refusal, pb.Refusal_invalid_request, cause, body)
	}
}

func TestItemsThatMeanTheSameAreEqual(t *testing.T) {
	want := &pb.Terms{
		Stock: 5, Segments: 10, PerUserLimit: 1, HoldSeconds: 300,
		Items: []*pb.Item{{Id: "42", Stock: 5}, {Id: "b"}}, Limits: []*pb.Limit{{Items: []string{"42"}, PerUser: 1}},
	}
	for _, body := range []string{
		`{"items":[{"id":"42","stock":5},{"id":"b","stock":0}],"limits":[{"items":["42"],"per_user":1}]}`,
		`{"limits":[{"per_user":1.0,"items":[42,"42"]}],"stock":null,"max_hold_seconds":null,"early_starts_at":null,
			"items":[{"id":42,"stock":5e0,"name":null,"metadata":[]},{"id":"b","stock":0,"name":"","metadata":{}}]}`,
	} {
		got, refusal := input.Terms([]byte(body))
		require.Nil(t, refusal, body)
		assertSame(t, want, got, body)
	}
}

func TestItemsAndLimitsHaveTheirBounds(t *testing.T) {
	const item, limit = `{"id":#,"stock":1}`, `{"items":[#],"per_user":1}`
	_, refusal := input.Terms([]byte(`{"items":` + listOf(256, item) + `,"limits":` + listOf(64, limit) + `}`))
	require.Nil(t, refusal)
	for fields, cause := range map[string]string{
		`"items":[]`:                                             "items is empty",
		`"items":` + listOf(10_001, item):                        "items[10000]",
		`"stock":1,"items":` + listOf(1, item):                   "takes the place of stock",
		`"items":[{"id":"a"}]`:                                   "items[0]: stock is required",
		`"items":[{"stock":1}]`:                                  "items[0]: id is required",
		`"stock":1,"limits":` + listOf(65, limit):                "limits[64]",
		`"stock":1,"limits":[{"items":["a"]}]`:                   "limits[0]: items and per_user",
		`"stock":1,"max_hold_seconds":0`:                         "max_hold_seconds",
		`"items":[{"id":7,"stock":1},{"id":"7","stock":1}]`:      `items[1]: an earlier item has the id "7"`,
		`"items":` + listOf(2, `{"id":#,"stock":500000001}`):     "items[1]: the items' stock adds up",
		`"stock":1,"limits":[{"items":[],"per_user":1}]`:         "limits[0]: items is empty",
		`"stock":1,"limits":[{"items":["a",null],"per_user":1}]`: "limits[0]: items[1]",
		`"stock":1,"limits":[{"items":["a"],"per_user":0}]`:      "limits[0]: per_user",
	} {
		_, refusal := input.Terms([]byte("{" + fields + "}"))
		assertRefused(t, refusal, pb.Refusal_invalid_request, cause, fields)
	}
}

func TestAPatchClearsOnlyWhatASaleCanBeWithout(t *testing.T) {
	cleared := &pb.TermsPatch{MaxHoldSeconds: new(int64), EarlyStartsAt: new(pb.TermsPatch_Time), Limits: new(pb.TermsPatch_Limits)}
	for body, want := range map[string]*pb.TermsPatch{
		`{"max_hold_seconds":null,"early_starts_at":null,"limits":null}`:           cleared,
		`{"clear_max_hold_seconds":true,"clear_early_starts_at":true,"limits":[]}`: cleared,
		`{"per_user_limit":null,"hold_seconds":null,"items":null}`:                 {},
		`{"per_user_limit":0,"items":[{"id":42,"name":null,"metadata":null},{"id":"b","name":""}]}`: {
			PerUserLimit: new(int64), Items: []*pb.TermsPatch_ItemPatch{{Id: "42"}, {Id: "b", Name: new("")}},
		},
	} {
		got, refusal := input.Patch([]byte(body))
		require.Nil(t, refusal, body)
		assertSame(t, want, got, body)
	}
}
