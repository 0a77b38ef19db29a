package input_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"flashsale/gateway/input"
	pb "flashsale/proto/flashsale/v1"
)

func assertSame(t *testing.T, want, got proto.Message, body string) {
	t.Helper()
	assert.True(t, proto.Equal(want, got), "%s: want %v, got %v", body, want, got)
}

func assertRefused(t *testing.T, refusal *pb.Refusal, code pb.Refusal_Code, cause, body string) {
	t.Helper()
	assert.Equal(t, code, refusal.GetCode(), "%.200s", body)
	assert.Contains(t, refusal.GetDetail(), cause, "%.200s", body)
}

func TestAPurchaseIsReadAsPeopleWriteIt(t *testing.T) {
	for body, want := range map[string]*pb.Purchase{
		`{"user_id":"ann"}`: {UserId: "ann", Quantity: 1},
		"\xef\xbb\xbf \r\n{ \"user_id\" :\t\"ann\" ,\r\n\"quantity\" : 2 }\r\n": {UserId: "ann", Quantity: 2},
		`{"user_id":"ann","quantity":null,"confirm":null,"reference":null}`:     {UserId: "ann", Quantity: 1},
		`{"user_id":"ann","confirm":true,"reference":"a\n\"b\""}`:               {UserId: "ann", Quantity: 1, Confirm: true, Reference: "a\n\"b\""},
		`{"user\u005fid":"\u674e\ud83d\ude00\/"}`:                               {UserId: "李😀/", Quantity: 1},
		`{"user_id":"李😀"}`:                              {UserId: "李😀", Quantity: 1},
		`{"user_id": 42 }`:                              {UserId: "42", Quantity: 1},
		`{"user_id":123456789012345678901234567890}`:    {UserId: "123456789012345678901234567890", Quantity: 1},
		`{"user_id":"007","quantity":2.0}`:              {UserId: "007", Quantity: 2},
		`{"user_id":"a","quantity":1e3}`:                {UserId: "a", Quantity: 1000},
		`{"user_id":"a","quantity":0.25E+2}`:            {UserId: "a", Quantity: 25},
		`{"user_id":"a","quantity":1000e-3}`:            {UserId: "a", Quantity: 1},
		`{"user_id":"a","quantity":1000000}`:            {UserId: "a", Quantity: 1_000_000},
		`{"user_id":"` + strings.Repeat("é", 64) + `"}`: {UserId: strings.Repeat("é", 64), Quantity: 1},
	} {
		got, refusal := input.Purchase([]byte(body), "")
		require.Nil(t, refusal, body)
		assertSame(t, want, got, body)
	}
}

func TestAPurchaseThatBreaksARuleIsInvalid(t *testing.T) {
	cases := map[string]string{
		`{}`: "user_id is required", `{"user_id":null}`: "user_id is required", `[]`: "object", `null`: "object", `7`: "object",
		`{"user_id":"a","user_id":"b"}`:                                  "user_id is given twice",
		`{"user_id":"a","User_ID":"b"}`:                                  `unknown field "User_ID"`,
		`{"user_id":"a","idempotency_key":1}`:                            `unknown field "idempotency_key"`,
		`{"user_id":"a","confirm":"true"}`:                               "confirm",
		`{"user_id":"a","reference":"\u0000"}`:                           "reference has a NUL",
		`{"user_id":"a","reference":"` + strings.Repeat("r", 129) + `"}`: "reference",
	}
	for _, id := range []string{
		`""`, `"a\tb"`, `"\u0000"`, `"\u007f"`, `"\u0085"`, `"\ud800"`, `"\udc00\ud800"`, `"a\ud83dx"`, `true`, `["a"]`, `{}`, `4.2`, `1e3`,
		`"` + strings.Repeat("é", 65) + `"`, strings.Repeat("9", 129),
	} {
		cases[`{"user_id":`+id+`}`] = "user_id"
	}
	for _, quantity := range []string{
		`0`, `-5`, `-0`, `1.5`, `1000001`, `9223372036854775807`, `18446744073709551617`, `1e400`, `1e-400`, `1e99999999999`,
		`1.0000000000000000001`, `"2"`, `true`,
	} {
		cases[`{"user_id":"a","quantity":`+quantity+`}`] = "quantity"
	}
	for body, cause := range cases {
		_, refusal := input.Purchase([]byte(body), "")
		assertRefused(t, refusal, pb.Refusal_invalid_request, cause, body)
	}
}

func TestWhatIsNotJSONIsMalformed(t *testing.T) {
	for body, cause := range map[string]string{
		``: "empty", "\xef\xbb\xbf\n": "empty", "{\"user_id\":\"\xff\"}": "UTF-8", "\xff\xfe{\x00}\x00": "UTF-8",
		`user_id=ann`: "JSON", `{"user_id":"a"`: "JSON", `{"user_id":"a",}`: "JSON", `{'user_id':'a'}`: "JSON",
		`{"user_id":"a"}{}`: "JSON", `{"user_id":"a"}x`: "JSON", `{"user_id":"a"}}`: "JSON", "{\"user_id\":\"a\"}\x00": "JSON",
		`{"user_id":007}`: "JSON", `{"user_id":"\x"}`: "JSON", "{\"user_id\":\"a\nb\"}": "JSON", `{"unknown":1,"user_id":}`: "JSON",
		`{"user_id":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + `}`: "nested",
		strings.Repeat(`{"a":`, 100_000): "nested",
	} {
		_, refusal := input.Purchase([]byte(body), "")
		assertRefused(t, refusal, pb.Refusal_malformed_request, cause, body)
	}
}

func TestABadPurchaseSpoilsOnlyItsOwnItem(t *testing.T) {
	batch, refusal := input.Purchases([]byte(`{"purchases":[{"user_id":"a","confirm":true,"quantity":0}, 7, {"user_id":"b"},
		{"user_id":"\ud800"}, {"user_id":"c","x":[{}]}, {"user_id":5,"idempotency_key":"k"}, {"user_id":"d","idempotency_key":""}, null]}`))
	require.Nil(t, refusal)
	var valid []bool
	for _, refusal := range batch.Refusals {
		valid = append(valid, refusal == nil)
	}
	assert.Equal(t, []bool{false, false, true, false, false, true, false, false}, valid)
	require.Len(t, batch.Valid, 2)
	assertSame(t, &pb.Purchase{UserId: "b", Quantity: 1}, batch.Valid[0], "nothing is left of a refused item")
	assertSame(t, &pb.Purchase{UserId: "5", Quantity: 1, IdempotencyKey: "k"}, batch.Valid[1], "the second")
}

func batchOf(size int) string {
	items := make([]string, size)
	for i := range items {
		items[i] = fmt.Sprintf(`{"user_id":"buyer-%010d","idempotency_key":"0b0e7f0e-8c1d-4f55-9d53-%012d"}`, i, i)
	}
	return `{"purchases":[` + strings.Join(items, ",") + `]}`
}

func TestABatchHoldsAThousand(t *testing.T) {
	batch, refusal := input.Purchases([]byte(batchOf(1000)))
	require.Nil(t, refusal)
	assert.Len(t, batch.Valid, 1000)
	for body, cause := range map[string]string{
		batchOf(1001): "at most 1000", `{}`: "required", `{"purchases":null}`: "a list",
		`{"x":1,"purchases":[{"user_id":"a"}]}`: "unknown", `{"purchases":[{"user_id":"a"}],"purchases":[]}`: "twice",
	} {
		_, refusal := input.Purchases([]byte(body))
		assertRefused(t, refusal, pb.Refusal_invalid_request, cause, body)
	}
}

func TestTermsThatMeanTheSameAreEqual(t *testing.T) {
	want, refusal := input.Terms([]byte(`{"stock":1000,"starts_at":"2030-01-31T02:00:00.123456Z"}`))
	require.Nil(t, refusal)
	assert.Equal(t, time.Date(2030, 1, 31, 2, 0, 0, 123456000, time.UTC), want.GetStartsAt().AsTime())
	for _, body := range []string{
		`{"starts_at":"2030-01-31T10:00:00.123456789+08:00","stock":1e3}`,
		`{"starts_at":"2030-01-31T07:30:00.123456+0530","stock":1000}`,
		`{"stock":1000,"starts_at":"2030-01-31t02:00:00.123456z","segments":10,"per_user_limit":1,"hold_seconds":300,"name":"","metadata":{}}`,
		`{"stock":1000.0,"starts_at":"2030-01-31 02:00:00.123456-00:00","segments":null,"per_user_limit":null,"metadata":null,"ends_at":null}`,
	} {
		got, refusal := input.Terms([]byte(body))
		require.Nil(t, refusal, body)
		assertSame(t, want, got, body)
	}
}

func TestEachTermHasItsLimits(t *testing.T) {
	quoted := func(size int) string { return `"` + strings.Repeat("x", size) + `"` }
	for field, values := range map[string]struct{ good, bad []string }{
		"stock":          {[]string{`0`, `-0.0`, `1000000000`}, []string{`-1`, `1000000001`, `null`, `"5"`}},
		"segments":       {[]string{`1`, `256`}, []string{`0`, `257`, `4294967297`}},
		"per_user_limit": {[]string{`0`, `1000000000`}, []string{`-1`, `1000000001`}},
		"hold_seconds":   {[]string{`1`, `31536000`}, []string{`0`, `31536001`, `0.5`}},
		"name":           {[]string{quoted(256), `"a\nb"`}, []string{quoted(257), `"\u0000"`, `5`}},
		"metadata": {
			[]string{`{"k":` + quoted(1023) + `}`, `{"":""}`},
			[]string{`{"k":` + quoted(1024) + `}`, `{"k":1}`, `{"k":"a","k":"b"}`, `{"\u0000":""}`, `{"\ud800":""}`, `{"k":"\u0000"}`, `["v"]`},
		},
		"ends_at": {
			[]string{`"0001-01-01T00:00:00Z"`, `"9999-12-31T23:59:59.9999999Z"`},
			[]string{`"2030-01-31T10:00:00"`, `"2030-01-31"`, `"2030-02-30T00:00:00Z"`, `"0001-01-01T00:00:00+01:00"`, `"9999-12-31T23:00:00-01:00"`, `""`, `1900000000`},
		},
		"paused": {nil, []string{`true`}},
	} {
		body := func(value string) string {
			if field == "stock" {
				return `{"stock":` + value + `}`
			}
			return fmt.Sprintf(`{"stock":1,%q:%s}`, field, value)
		}
		for _, value := range values.good {
			_, refusal := input.Terms([]byte(body(value)))
			assert.Nil(t, refusal, body(value))
		}
		for _, value := range values.bad {
			_, refusal := input.Terms([]byte(body(value)))
			assertRefused(t, refusal, pb.Refusal_invalid_request, field, body(value))
		}
	}
}

func TestNullInAPatchClearsOnlyTimes(t *testing.T) {
	const body = `{"name":null,"metadata":null,"paused":null,"ends_at":null}`
	patch, refusal := input.Patch([]byte(body))
	require.Nil(t, refusal)
	assertSame(t, &pb.TermsPatch{EndsAt: &pb.TermsPatch_Time{}}, patch, body)
}

func TestATimeCanBeClearedWithoutNull(t *testing.T) {
	for body, want := range map[string]*pb.TermsPatch{
		`{"clear_starts_at":true,"clear_ends_at":false}`:               {StartsAt: &pb.TermsPatch_Time{}},
		`{"clear_starts_at":null,"clear_ends_at":true,"ends_at":null}`: {EndsAt: &pb.TermsPatch_Time{}},
	} {
		patch, refusal := input.Patch([]byte(body))
		require.Nil(t, refusal, body)
		assertSame(t, want, patch, body)
	}
	const both = `{"clear_ends_at":true,"ends_at":"2030-01-01T00:00:00Z"}`
	_, refusal := input.Patch([]byte(both))
	assertRefused(t, refusal, pb.Refusal_invalid_request, "ends_at cannot be both", both)
}

func TestAKeyIsTheSameBareOrQuoted(t *testing.T) {
	for header, want := range map[string]string{
		`k-1`: `k-1`, `"k-1"`: `k-1`, `"a \"b\" \\c"`: `a "b" \c`, `a "b" \c`: `a "b" \c`, `ключ`: `ключ`,
		`"` + strings.Repeat("k", 255) + `"`: strings.Repeat("k", 255),
	} {
		key, refusal := input.IdempotencyKey([][]byte{[]byte(header)})
		require.Nil(t, refusal, header)
		assert.Equal(t, want, key)
	}
	for _, header := range []string{``, `""`, "\xff", "a\tb", strings.Repeat("k", 256)} {
		_, refusal := input.IdempotencyKey([][]byte{[]byte(header)})
		assertRefused(t, refusal, pb.Refusal_invalid_request, "Idempotency-Key", header)
	}
}

func BenchmarkBatchOf500(b *testing.B) {
	body := []byte(batchOf(500))
	b.ReportAllocs()
	for b.Loop() {
		if _, refusal := input.Purchases(body); refusal != nil {
			b.Fatal(refusal)
		}
	}
}
