package rules

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const (
	soldOutWithLine = `version:1 segments:1 hold_seconds:60 waiting_list:true has_line:true `
	drawAtTen       = `segments:1 hold_seconds:60 starts_at{seconds:10} draw_opens_at{seconds:5} `
)

// dawn is before every time that these sales name.
var dawn = time.Unix(0, 0)

func TestADrawOpensBeforeTheStart(t *testing.T) {
	for terms, cause := range map[string]string{
		`draw_opens_at{seconds:8}`:                      "draw_opens_at needs a starts_at",
		`draw_opens_at{seconds:9} starts_at{seconds:9}`: "must be before starts_at",
		`draw_opens_at{seconds:8} starts_at{seconds:9}`: "",
	} {
		created, refusal := NewSale("s").DecideCreate(read[pb.Terms](t, twoSizes+terms), dawn)
		require.Equal(t, cause == "", created.GetTerms().GetWaitingList() && domain.AwaitsDraw(created.GetTerms()), terms)
		require.Equal(t, cause != "", refusal.GetCode() == pb.Refusal_invalid_request, terms)
		require.Contains(t, refusal.GetDetail(), cause)
	}
}

func createSale(t *testing.T, terms string) *Sale {
	t.Helper()
	s := NewSale("s")
	created, refusal := s.DecideCreate(read[pb.Terms](t, terms), dawn)
	require.Nil(t, refusal)
	if NeedsCommitment(created.GetTerms()) {
		Commit(created.GetTerms(), anySeed)
	}
	require.NoError(t, s.Evolve(events.New(created, dawn)))
	return s
}

func TestASaleIsDrawnOnceAndNotBeforeItsStart(t *testing.T) {
	s, start := createSale(t, drawAtTen+`ends_at{seconds:20}`), time.Unix(10, 0)
	require.Nil(t, s.DecideDraw(start.Add(-time.Microsecond), anySeed))
	require.Nil(t, s.DecideDraw(time.Unix(20, 0), anySeed), "it has ended")
	drawn := s.DecideDraw(start, anySeed)
	require.Len(t, drawn.GetSeed(), 32)
	require.NoError(t, s.Evolve(events.New(drawn, start)))
	require.Nil(t, s.DecideDraw(start, anySeed))
}

func TestPatchesOfTheLinesTerms(t *testing.T) {
	for _, c := range []struct {
		terms, patch string
		drawn        bool
		// want is the refusal's code, or else the terms afterwards.
		want string
	}{
		{terms: twoSizes, patch: `waiting_list:true`, want: "list true, line true, draw false"},
		{terms: twoSizes, patch: `line_hold_seconds:5`, want: "list false, line false, draw false"},
		{terms: twoSizes + `waiting_list:true`, patch: `waiting_list:false`, want: "list false, line true, draw false"},
		{terms: twoSizes, patch: `draw_opens_at{time{seconds:5}}`, want: "invalid_request"},
		{terms: twoSizes + `starts_at{seconds:10}`, patch: `draw_opens_at{time{seconds:5}}`, want: "list true, line true, draw true"},
		{terms: drawAtTen, patch: `draw_opens_at{}`, want: "list true, line true, draw true"},
		{terms: drawAtTen, patch: `starts_at{time{seconds:11}}`, want: "list true, line true, draw true"},
		{terms: drawAtTen, patch: `starts_at{time{seconds:5}}`, want: "invalid_request"},
		{terms: drawAtTen, patch: `starts_at{}`, want: "invalid_request"},
		{terms: drawAtTen, drawn: true, patch: `starts_at{time{seconds:11}}`, want: "already_drawn"},
		{terms: drawAtTen, drawn: true, patch: `draw_opens_at{time{seconds:6}}`, want: "already_drawn"},
		{terms: drawAtTen, drawn: true, patch: `draw_opens_at{}`, want: "already_drawn"},
		{terms: drawAtTen, drawn: true, patch: `starts_at{time{seconds:10}} waiting_list:false`, want: "list false, line true, draw true"},
	} {
		s := createSale(t, c.terms)
		if c.drawn {
			require.NoError(t, s.Evolve(events.New(s.DecideDraw(noon, anySeed), noon)))
		}
		changed, refusal := s.DecidePatch(read[pb.TermsPatch](t, c.patch), dawn)
		got := refusal.GetCode().String()
		if terms := changed.GetTerms(); terms != nil {
			got = fmt.Sprintf("list %t, line %t, draw %t", terms.GetWaitingList(), terms.GetHasLine(), terms.GetHasDraw())
			require.Equal(t, s.Terms().GetSeed(), terms.GetSeed())
		}
		require.Equal(t, c.want, got, c)
	}
}

// enter is a purchase that a round has found nothing for.
func enter(t *testing.T, s *Segment, p *pb.Purchase) *pb.Outcome {
	t.Helper()
	if outcome := buy(t, s, noon, p); outcome != nil {
		return outcome
	}
	decision, waits := s.DecideEntry(p, noon, 7)
	require.True(t, waits)
	return settle(t, s, noon, func() Decision { return decision })
}

func waitsForTwo(user string) *pb.Purchase {
	return &pb.Purchase{UserId: user, Quantity: 2, Wait: true, IdempotencyKey: "k"}
}

func serveFirst(t *testing.T, s *Segment, now time.Time) {
	t.Helper()
	require.Nil(t, s.DecideServe(0, now), "its units have not come")
	require.NoError(t, s.Evolve(events.New(&pb.LineStockReceived{Quantity: 2, ReceivedTotal: 2}, now)))
	require.NoError(t, s.Evolve(events.New(s.DecideServe(0, now), now)))
}

func TestAnEntryCanOnlyBeReadOrCancelled(t *testing.T) {
	end := noon.Add(time.Hour)
	for text, want := range map[string][2]string{
		`read`:                   {"waiting", "unserved"},
		`paid`:                   {"wrong_status", "wrong_status"},
		`failed`:                 {"cancelled", "unserved"},
		`refunded reference:"p"`: {"waiting", "unserved"},
		`cancel`:                 {"cancelled", "unserved"},
		`confirm`:                {"wrong_status", "wrong_status"},
		`confirm retake:true`:    {"wrong_status", "wrong_status"},
		`extend expires_at_us:9`: {"wrong_status", "wrong_status"},
		`change quantity:1`:      {"wrong_status", "wrong_status"},
		`refund`:                 {"wrong_status", "wrong_status"},
	} {
		for i, now := range []time.Time{end.Add(-time.Microsecond), end} {
			s := NewSegment("s", 0, read[pb.Terms](t, soldOutWithLine+fmt.Sprintf("ends_at{seconds:%d}", end.Unix())))
			id := enter(t, s, waitsForTwo("a")).GetReservation().GetId()
			outcome := take(t, s, now, read[pb.Step](t, fmt.Sprintf("reservation_id:%q action:%s", id, text)))
			got := outcome.GetReservation().GetStatus().String()
			if outcome.GetRefusal() != nil {
				got = outcome.GetRefusal().GetCode().String()
			}
			require.Equal(t, want[i], got, "%s at %s", text, now)
			require.Zero(t, outcome.GetReservation().GetExpiresAtUs())
			require.Zero(t, s.free.Sum())
		}
	}
}

func TestARepeatIsToldTheEntryAsItStands(t *testing.T) {
	for confirm, served := range map[bool]pb.Reservation_Status{false: pb.Reservation_held, true: pb.Reservation_confirmed} {
		s, p := NewSegment("s", 0, read[pb.Terms](t, soldOutWithLine+`per_user_limit:2`)), waitsForTwo("a")
		p.Confirm = confirm
		id := enter(t, s, p).GetReservation().GetId()
		for _, want := range []pb.Reservation_Status{pb.Reservation_waiting, served} {
			if want == served {
				serveFirst(t, s, noon)
			}
			again := enter(t, s, p)
			require.True(t, again.GetReplayed())
			require.Equal(t, id, again.GetReservation().GetId())
			require.Equal(t, want, again.GetReservation().GetStatus())
			other := &pb.Purchase{UserId: "a", Quantity: 1, Wait: true, Confirm: confirm}
			require.Equal(t, pb.Refusal_limit_reached, enter(t, s, other).GetRefusal().GetCode())
			other.IdempotencyKey = "k"
			require.Equal(t, pb.Refusal_idempotency_key_reused, enter(t, s, other).GetRefusal().GetCode())
		}
	}
}

func TestAServedHoldCountsFromItsServing(t *testing.T) {
	served := noon.Add(time.Hour)
	for terms, want := range map[string]struct{ hold, longest time.Duration }{
		``:                      {time.Minute, 3 * time.Minute},
		`line_hold_seconds:120`: {2 * time.Minute, 3 * time.Minute},
		`line_hold_seconds:600 max_hold_seconds:900`: {10 * time.Minute, 15 * time.Minute},
		`line_hold_seconds:600`:                      {10 * time.Minute, 10 * time.Minute},
	} {
		s := NewSegment("s", 0, read[pb.Terms](t, soldOutWithLine+terms))
		id := enter(t, s, waitsForTwo("a")).GetReservation().GetId()
		serveFirst(t, s, served)
		extend := func(to time.Duration) *pb.Outcome {
			return take(t, s, served, &pb.Step{ReservationId: id, Action: pb.Step_extend, ExpiresAtUs: served.Add(to).UnixMicro()})
		}
		require.Equal(t, noon.UnixMicro(), extend(0).GetReservation().GetCreatedAtUs())
		require.Equal(t, served.Add(want.hold).UnixMicro(), extend(0).GetReservation().GetExpiresAtUs(), terms)
		require.Equal(t, pb.Refusal_invalid_request, extend(want.longest+time.Microsecond).GetRefusal().GetCode(), terms)
		require.Equal(t, served.Add(want.longest).UnixMicro(), extend(want.longest).GetReservation().GetExpiresAtUs(), terms)
	}
}

func TestAFullLineTakesAnEntryOnceOneHasLeft(t *testing.T) {
	was := maxEntries
	maxEntries = 2
	t.Cleanup(func() { maxEntries = was })
	s := NewSegment("s", 0, read[pb.Terms](t, soldOutWithLine))
	id := enter(t, s, waitsForTwo("a")).GetReservation().GetId()
	require.Nil(t, enter(t, s, waitsForTwo("b")).GetRefusal())
	require.Equal(t, pb.Refusal_line_full, enter(t, s, waitsForTwo("c")).GetRefusal().GetCode())
	require.True(t, enter(t, s, waitsForTwo("a")).GetReplayed())
	take(t, s, noon, &pb.Step{ReservationId: id, Action: pb.Step_cancel})
	require.Equal(t, pb.Reservation_waiting, enter(t, s, waitsForTwo("c")).GetReservation().GetStatus())
}

func TestInAPauseAFrontShowsWhatTheLineWouldLeave(t *testing.T) {
	s := NewSegment("s", 0, read[pb.Terms](t, soldOutWithLine))
	for _, user := range []string{"a", "b", "c"} {
		require.Nil(t, enter(t, s, waitsForTwo(user)).GetRefusal())
	}
	require.True(t, s.Fronts(domain.Cart{{Count: 3}})[0].GetCut())
	s.terms.Paused = true
	require.False(t, s.Fronts(domain.Cart{{Count: 3}})[0].GetCut())
}

func TestTheAgendaPokesWhoeverOwesTheLineSomething(t *testing.T) {
	const (
		draw = `has_draw:true commitment:"c" starts_at{seconds:10} draw_opens_at{seconds:5} `
		end  = `ends_at{seconds:10}`
	)
	sale, segment := events.SaleStream("s"), events.SegmentStream("s", 0)
	joined := &pb.LineJoined{ReservationId: "r", Quantity: 2}
	left := &pb.LineLeft{ReservationId: "r", Quantity: 2, Reason: pb.LineLeft_unserved}
	served := &pb.StockReserved{ReservationId: "r", Quantity: 2, Confirmed: true, Source: pb.Source_line}
	for name, c := range map[string]struct {
		terms string
		log   []events.Payload
		// want is overdue at second 10, and not a moment before.
		want []events.Stream
	}{
		"an entry fits":            {`stock:2`, []events.Payload{joined}, []events.Stream{sale}},
		"it is too large":          {`stock:1`, []events.Payload{joined}, nil},
		"the sale is paused":       {`stock:2 paused:true`, []events.Payload{joined}, nil},
		"it has been served":       {`stock:4`, []events.Payload{joined, served}, nil},
		"the draw is due":          {draw + `stock:2`, []events.Payload{joined}, []events.Stream{sale}},
		"the draw is paused":       {draw + `stock:2 paused:true`, []events.Payload{joined}, nil},
		"nobody entered the draw":  {draw, nil, []events.Stream{sale}},
		"it ended before the draw": {draw + end, nil, nil},
		"the sale has ended":       {end, []events.Payload{joined}, []events.Stream{segment}},
		"its line has closed":      {end, []events.Payload{joined, left}, nil},
	} {
		a, due := NewAgenda(), time.Unix(10, 0)
		a.Evolve(&events.Recorded{Event: events.New(&pb.SaleCreated{Terms: read[pb.Terms](t, soldOutWithLine+c.terms)}, noon), Stream: sale})
		for _, payload := range c.log {
			a.Evolve(&events.Recorded{Event: events.New(payload, noon), Stream: segment})
		}
		require.Empty(t, a.Overdue(due.Add(-serveGrace)), name)
		require.Empty(t, a.Overdue(due.Add(-time.Microsecond)), name)
		require.Equal(t, c.want, a.Overdue(due), name)
		require.Equal(t, c.want, a.Overdue(due.Add(time.Hour)), name)
	}
}
