package rules

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// read is a message in protobuf's text form, which keeps the tables short.
func read[M any, P interface {
	*M
	proto.Message
}](t *testing.T, text string) P {
	t.Helper()
	message := P(new(M))
	require.NoError(t, prototext.Unmarshal([]byte(text), message))
	return message
}

const twoSizes = `segments:1 hold_seconds:60 stock:10 items{id:"s" stock:5} items{id:"m" stock:5} `

func TestTermsThatContradictThemselvesAreRefused(t *testing.T) {
	for terms, cause := range map[string]string{
		`limits{items:["s","m"] per_user:1}`:                      "",
		`limits{items:["s","l"] per_user:1}`:                      `limits[0].items[1] is "l"`,
		`max_hold_seconds:60`:                                     "",
		`max_hold_seconds:59`:                                     "max_hold_seconds (59) must be at least",
		`starts_at{seconds:9} ends_at{seconds:9}`:                 "must be after starts_at",
		`early_starts_at{seconds:8}`:                              "needs a starts_at",
		`early_starts_at{seconds:9} starts_at{seconds:9}`:         "must be before starts_at",
		`early_starts_at{seconds:8} starts_at{seconds:9}`:         "",
		`items{id:"l" name:"` + strings.Repeat("n", 1<<20) + `"}`: `item "l" would take`,
	} {
		created, refusal := NewSale("s").DecideCreate(read[pb.Terms](t, twoSizes+terms), noon)
		require.Equal(t, cause == "", created != nil, "%.80s", terms)
		require.Equal(t, cause != "", refusal.GetCode() == pb.Refusal_invalid_request)
		require.Contains(t, refusal.GetDetail(), cause)
	}
}

func TestAPatchChangesWhatItNamesOrNothing(t *testing.T) {
	var tooMany strings.Builder
	for i := range domain.MaxItems - 1 {
		fmt.Fprintf(&tooMany, `items{id:"%d"} `, i)
	}
	const window, limit = twoSizes + `starts_at{seconds:10} `, `limits{items:"s" per_user:1} `
	for _, c := range []struct{ terms, patch, want, cause string }{
		{terms: twoSizes, patch: `per_user_limit:2 hold_seconds:60 paused:true`, want: twoSizes + `per_user_limit:2 paused:true`},
		{terms: twoSizes, patch: `hold_seconds:60 items{id:"s" stock:5}`},
		{terms: twoSizes, patch: `items{id:"l" name:"Large"} limits{limits{items:"l" per_user:1}}`, want: twoSizes + `items{id:"l" name:"Large"} limits{items:"l" per_user:1}`},
		{terms: `items{id:"s" name:"Small"}`, patch: `items{id:"s" metadata{entries{key:"a" value:"b"}}}`, want: `items{id:"s" name:"Small" metadata{key:"a" value:"b"}}`},
		{terms: twoSizes, patch: `items{id:"m"} items{id:"s" stock:6}`, cause: "items[1].stock cannot be set"},
		{terms: twoSizes, patch: `items{id:"l" stock:1}`, cause: "items[0].stock cannot be set"},
		{terms: twoSizes, patch: tooMany.String(), cause: "would have 10001 items"},
		{terms: `stock:1`, patch: `items{id:"l"}`, cause: "items cannot be added"},
		{terms: `stock:1`, patch: `limits{` + limit + `}`, cause: "the sale has no items"},
		{terms: twoSizes + limit, patch: `limits{}`, want: twoSizes},
		{terms: twoSizes + limit, patch: `limits{limits{items:"m" per_user:2}}`, want: twoSizes + `limits{items:"m" per_user:2}`},
		{terms: twoSizes + `max_hold_seconds:90`, patch: `hold_seconds:91`, cause: "must be at least hold_seconds"},
		{terms: twoSizes + `max_hold_seconds:90`, patch: `max_hold_seconds:0`, want: twoSizes},
		{terms: window, patch: `ends_at{time{seconds:5}}`, cause: "must be after starts_at"},
		{terms: window, patch: `end:true ends_at{time{seconds:5}}`, want: window + `ends_at{seconds:5} ended:true`},
		{terms: window + `ends_at{seconds:20}`, patch: `end:true ends_at{time{seconds:30}}`, want: window + `ends_at{seconds:20} ended:true`},
		{terms: twoSizes, patch: `early_starts_at{time{seconds:5}}`, cause: "needs a starts_at"},
		{terms: window + `early_starts_at{seconds:5}`, patch: `starts_at{time{seconds:5}}`, cause: "must be before starts_at"},
		{terms: window + `early_starts_at{seconds:5}`, patch: `early_starts_at{}`, want: window},
	} {
		s := NewSale("s")
		created, _ := s.DecideCreate(read[pb.Terms](t, c.terms), noon)
		require.NoError(t, s.Evolve(events.New(created, noon)))
		changed, refusal := s.DecidePatch(read[pb.TermsPatch](t, c.patch), noon)
		require.Equal(t, c.cause != "", refusal.GetCode() == pb.Refusal_invalid_request, "%.80s: %v", c.patch, refusal)
		require.Contains(t, refusal.GetDetail(), c.cause)
		if c.want == "" {
			require.Nil(t, changed, c.patch)
		} else {
			require.True(t, proto.Equal(read[pb.Terms](t, c.want+" version:2"), changed.GetTerms()), "%s led to %v", c.patch, changed)
		}
		require.True(t, proto.Equal(read[pb.Terms](t, c.terms+" version:1"), s.Terms()), "deciding changes no state")
	}
}

func TestEarlyAccessOpensTheSaleToEarlyBuyersOnly(t *testing.T) {
	for _, c := range []struct {
		terms string
		at    int64
		early bool
		want  pb.Refusal_Code
	}{
		{`early_starts_at{seconds:10}`, 9, true, pb.Refusal_not_started},
		{`early_starts_at{seconds:10}`, 10, true, 0},
		{`early_starts_at{seconds:10}`, 19, false, pb.Refusal_not_started},
		{`early_starts_at{seconds:10}`, 20, false, 0},
		{`early_starts_at{seconds:10} paused:true`, 10, true, pb.Refusal_paused},
		{`early_starts_at{seconds:10} ends_at{seconds:12}`, 12, true, pb.Refusal_ended},
		{``, 19, true, pb.Refusal_not_started},
	} {
		s, now := NewSegment("s", 0, read[pb.Terms](t, twoSizes+`starts_at{seconds:20} `+c.terms)), time.Unix(c.at, 0)
		outcome := buy(t, s, now, &pb.Purchase{UserId: "a", Item: "s", Quantity: 1, Early: c.early})
		if require.Equal(t, c.want, outcome.GetRefusal().GetCode(), c); c.want == 0 {
			more := take(t, s, now, &pb.Step{ReservationId: outcome.GetReservation().GetId(), Action: pb.Step_change, Quantity: 2})
			require.EqualValues(t, 2, more.GetReservation().GetQuantity(), "whoever could buy can take more")
		}
	}
}

func TestMaxHoldSecondsBoundsExtensions(t *testing.T) {
	for _, most := range []int64{60, 600} {
		s := NewSegment("s", 0, &pb.Terms{Stock: 1, Segments: 1, HoldSeconds: 60, MaxHoldSeconds: most})
		id, latest := buy(t, s, noon, &pb.Purchase{UserId: "a", Quantity: 1}).GetReservation().GetId(), noon.UnixMicro()+most*1e6
		extend := &pb.Step{ReservationId: id, Action: pb.Step_extend, ExpiresAtUs: latest + 1}
		require.Equal(t, pb.Refusal_invalid_request, take(t, s, noon, extend).GetRefusal().GetCode())
		extend.ExpiresAtUs = latest
		require.Equal(t, latest, take(t, s, noon, extend).GetReservation().GetExpiresAtUs())
	}
}
