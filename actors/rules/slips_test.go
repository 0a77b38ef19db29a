package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// change is a patch at a second.
type change struct {
	at    int64
	patch string
}

func patchAt(t *testing.T, s *Sale, c change) *pb.Refusal {
	t.Helper()
	now := time.Unix(c.at, 0)
	changed, refusal := s.DecidePatch(read[pb.TermsPatch](t, c.patch), now)
	if changed != nil {
		require.NoError(t, s.Evolve(events.New(changed, now)))
	}
	return refusal
}

func TestSlipsThatWouldSpoilADrawOrAWaitingListAreRefused(t *testing.T) {
	const (
		draw    = `draw_opens_at{seconds:100} starts_at{seconds:1000} `
		list    = `waiting_list:true `
		addDraw = `draw_opens_at{time{seconds:100}} starts_at{time{seconds:1000}}`

		passed, cleared, live = "set starts_at to a time to come", "cannot be cleared", "create another sale"
		drawsNow, endsNow     = "to draw now, set starts_at to the present", "use POST /v1/sales/s/end"
	)
	for name, c := range map[string]struct {
		terms string
		// All but the last are taken. advice is in the last one's refusal, or is empty if that is taken too.
		changes []change
		advice  string
	}{
		"a draw is added in time":           {``, []change{{999, addDraw}}, ""},
		"a draw is added at its start":      {``, []change{{1000, addDraw}}, passed},
		"it is added to a sale under way":   {`starts_at{seconds:200} paused:true`, []change{{201, `draw_opens_at{time{seconds:100}}`}}, passed},
		"the start moves a minute back":     {draw, []change{{500, `starts_at{time{seconds:440}}`}}, ""},
		"it moves further":                  {draw, []change{{500, `starts_at{time{seconds:439}}`}}, drawsNow},
		"it moves before the opening":       {draw, []change{{500, `starts_at{time{seconds:1}}`}}, drawsNow},
		"a start that has passed is resent": {draw + `paused:true`, []change{{5000, `starts_at{time{seconds:1000}} paused:false`}}, ""},
		"a plain sale's times move back":    {``, []change{{500, `starts_at{time{seconds:1}} ends_at{time{seconds:2}}`}}, ""},

		"the end moves a minute back":    {list, []change{{500, `ends_at{time{seconds:440}}`}}, ""},
		"the end moves further":          {list, []change{{500, `ends_at{time{seconds:439}}`}}, endsNow},
		"the list takes no new entries":  {list, []change{{400, `waiting_list:false`}, {500, `ends_at{time{seconds:1}}`}}, endsNow},
		"a slow clock ends the sale":     {list, []change{{500, `end:true ends_at{time{seconds:1}}`}}, ""},
		"an end that has passed is kept": {list + `ends_at{seconds:50}`, []change{{500, `name:"n" ends_at{time{seconds:50}}`}}, ""},

		"a draw is cleared before it opens": {draw, []change{{99, `draw_opens_at{} starts_at{}`}}, ""},
		"its opening is cleared":            {draw, []change{{100, `draw_opens_at{}`}}, cleared},
		"its start is cleared":              {draw, []change{{100, `starts_at{}`}}, cleared},
		"its opening is put off first":      {draw, []change{{200, `draw_opens_at{time{seconds:900}}`}, {300, `draw_opens_at{}`}}, cleared},

		"a draw joins a live list":      {list, []change{{50, addDraw}}, live},
		"the list is hidden first":      {list, []change{{40, `waiting_list:false paused:true starts_at{time{seconds:900}}`}, {50, addDraw}}, live},
		"early buyers could wait":       {list + `early_starts_at{seconds:50} starts_at{seconds:900}`, []change{{50, addDraw}}, live},
		"the list has yet to open":      {list + `starts_at{seconds:51}`, []change{{50, addDraw}}, ""},
		"it has been paused throughout": {list + `paused:true`, []change{{40, `name:"n"`}, {50, addDraw}}, ""},
	} {
		s, last := createSale(t, `segments:1 hold_seconds:60 `+c.terms), len(c.changes)-1
		for _, earlier := range c.changes[:last] {
			require.Nil(t, patchAt(t, s, earlier), name)
		}
		if refusal := patchAt(t, s, c.changes[last]); c.advice == "" {
			require.Nil(t, refusal, name)
		} else {
			require.Equal(t, pb.Refusal_invalid_request, refusal.GetCode(), name)
			require.Contains(t, refusal.GetDetail(), c.advice, name)
		}
	}
}

func TestADrawCannotBeCreatedAfterItsStartButCanBeRepeated(t *testing.T) {
	terms, start := read[pb.Terms](t, drawAtTen), time.Unix(10, 0)
	_, refusal := NewSale("s").DecideCreate(terms, start)
	require.Equal(t, pb.Refusal_invalid_request, refusal.GetCode())
	require.Contains(t, refusal.GetDetail(), "has passed")
	_, refusal = createSale(t, drawAtTen).DecideCreate(terms, start)
	require.Nil(t, refusal)
}

func TestAPausedSaleIsNotDrawnAndCanBePostponed(t *testing.T) {
	s := createSale(t, drawAtTen+`paused:true`)
	require.False(t, drawIsDue(s.Terms(), time.Unix(500, 0)))
	require.Nil(t, patchAt(t, s, change{500, `starts_at{time{seconds:600}} paused:false`}))
	require.False(t, drawIsDue(s.Terms(), time.Unix(599, 0)))
	require.True(t, drawIsDue(s.Terms(), time.Unix(600, 0)))
}

func TestAPurchaseBeforeADrawIsToldHowToEnter(t *testing.T) {
	s := NewSegment("s", 0, createSale(t, drawAtTen).Terms())
	for second, advice := range map[int64]string{4: "its draw opens at 1970-01-01T00:00:05", 5: "its draw is open"} {
		refusal := buy(t, s, time.Unix(second, 0), &pb.Purchase{UserId: "a", Quantity: 1}).GetRefusal()
		require.Equal(t, pb.Refusal_not_started, refusal.GetCode())
		require.Contains(t, refusal.GetDetail(), advice)
		require.Contains(t, refusal.GetDetail(), "wait set to true")
	}
}

func TestTheLongestHoldDefaultsToThreeTimesTheLongerHold(t *testing.T) {
	s := createSale(t, `segments:1 hold_seconds:60 line_hold_seconds:100`)
	for _, step := range []struct {
		patch string
		want  int64
	}{
		{`name:"n"`, 300}, {`line_hold_seconds:200`, 600}, {`hold_seconds:700`, 2100}, {`hold_seconds:60`, 600},
		{`max_hold_seconds:600`, 600}, {`line_hold_seconds:300`, 600}, {`max_hold_seconds:0`, 900}, {`line_hold_seconds:0`, 180},
	} {
		require.Nil(t, patchAt(t, s, change{1, step.patch}))
		require.Equal(t, step.want, domain.LongestHoldSeconds(s.Terms()), step.patch)
	}
	for most, repeats := range map[string]bool{``: true, `max_hold_seconds:300`: true, `max_hold_seconds:180`: false} {
		_, refusal := s.DecideCreate(read[pb.Terms](t, `segments:1 hold_seconds:60 line_hold_seconds:100 `+most), noon)
		require.Equal(t, repeats, refusal == nil, most)
	}
}

func TestASaleOfAnEarlierReleaseKeepsItsLongestHold(t *testing.T) {
	s, stored := NewSale("s"), read[pb.Terms](t, `version:1 segments:1 hold_seconds:60 line_hold_seconds:100`)
	require.NoError(t, s.Evolve(events.New(&pb.SaleCreated{Terms: stored}, noon)))
	_, refusal := s.DecideCreate(stored, noon)
	require.Nil(t, refusal, "its PUT can still be repeated")
	require.Nil(t, patchAt(t, s, change{1, `paused:true hold_seconds:60`}))
	require.EqualValues(t, 180, domain.LongestHoldSeconds(s.Terms()))
	require.Nil(t, patchAt(t, s, change{1, `max_hold_seconds:0`}))
	require.EqualValues(t, 300, domain.LongestHoldSeconds(s.Terms()))
}
