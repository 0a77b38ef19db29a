package audit_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/projections/audit"
	pb "flashsale/proto/flashsale/v1"
)

var seed = bytes.Repeat([]byte{7}, 32)

// lineScript is a log of a sale with a waiting list, in 2 segments, with 4 units to a buyer. It keeps the running totals.
type lineScript struct {
	*script
	terms   *pb.Terms
	total   int64
	totals  map[string]int64
	entries map[string]*pb.LineJoined
	places  map[string][2]int
	count   [2]int
}

func newLineScript(edits ...func(*pb.Terms)) *lineScript {
	terms := &pb.Terms{Version: 1, Segments: 2, PerUserLimit: 4, HoldSeconds: 60, WaitingList: true, HasLine: true}
	for _, edit := range edits {
		edit(terms)
	}
	return &lineScript{
		script: scriptOf(terms), terms: terms, total: terms.GetStock(),
		totals: map[string]int64{}, entries: map[string]*pb.LineJoined{}, places: map[string][2]int{},
	}
}

// withDraw has a unit in each segment, and starts in an hour.
func withDraw(terms *pb.Terms) {
	terms.Stock, terms.HasDraw, terms.DrawOpensAt, terms.StartsAt = 2, true, timestamppb.New(noon), timestamppb.New(noon.Add(time.Hour))
}

func (s *lineScript) after(d time.Duration) *lineScript { s.wait(d); return s }

func (s *lineScript) add(kind string, segment int, units int64) int64 {
	key := fmt.Sprint(kind, segment)
	s.totals[key] += units
	return s.totals[key]
}

func (s *lineScript) join(segment int, user string, quantity int64, edits ...func(*pb.LineJoined)) *lineScript {
	s.wait(time.Microsecond)
	p := &pb.LineJoined{
		ReservationId: id(segment, s.count[segment]), UserId: user, Quantity: quantity, QueuedAt: timestamppb.New(s.now),
		Draw: s.terms.GetHasDraw() && s.now.Before(s.terms.GetStartsAt().AsTime()),
	}
	for _, edit := range edits {
		edit(p)
	}
	s.entries[user], s.places[user] = p, [2]int{segment, s.count[segment]}
	s.count[segment]++
	s.log(segment, p)
	return s
}

func weighing(weight int32) func(*pb.LineJoined) {
	return func(p *pb.LineJoined) { p.Weight = &weight }
}

func (s *lineScript) leave(user string, reason pb.LineLeft_Reason) *lineScript {
	p := s.entries[user]
	s.log(s.places[user][0], &pb.LineLeft{ReservationId: p.GetReservationId(), UserId: user, Quantity: p.GetQuantity(), Reason: reason})
	return s
}

func (s *lineScript) restock(delta int64) *lineScript {
	s.total += delta
	s.log(pool, &pb.StockAdjusted{Delta: delta, Total: s.total})
	return s
}

// name grants to some entries of one segment.
func (s *lineScript) name(users ...string) *lineScript {
	p := &pb.LineStockGranted{Segment: int32(s.places[users[0]][0])}
	for _, user := range users {
		p.Quantity, p.Entries = p.Quantity+s.entries[user].GetQuantity(), append(p.Entries, int64(s.places[user][1]))
	}
	p.GrantedTotal = s.add("line granted", int(p.GetSegment()), p.GetQuantity())
	s.log(pool, p)
	return s
}

func (s *lineScript) arrive(segment int, units int64) *lineScript {
	s.log(segment, &pb.LineStockReceived{Quantity: units, ReceivedTotal: s.add("line received", segment, units)})
	return s
}

func (s *lineScript) serve(user string) *lineScript {
	p := s.entries[user]
	s.log(s.places[user][0], &pb.StockReserved{
		ReservationId: p.GetReservationId(), UserId: user, Quantity: p.GetQuantity(), Source: pb.Source_line,
		ExpiresAt: timestamppb.New(s.now.Add(time.Minute)),
	})
	return s
}

func (s *lineScript) win(user string) *lineScript {
	return s.name(user).arrive(s.places[user][0], s.entries[user].GetQuantity()).serve(user)
}

func (s *lineScript) giveUp(user string) *lineScript {
	p := s.entries[user]
	s.log(s.places[user][0], &pb.ReservationReleased{ReservationId: p.GetReservationId(), UserId: user, Quantity: p.GetQuantity(), Reason: cancelled})
	return s
}

func (s *lineScript) recall(segment int, units int64) *lineScript {
	total := s.add("returned", segment, units)
	s.log(segment, &pb.StockReturned{Quantity: units, ReturnedTotal: total})
	s.log(pool, &pb.StockReclaimed{Segment: int32(segment), Quantity: units, ReclaimedTotal: total})
	return s
}

// The outsiders are in segment 0.
func (s *lineScript) grant(units int64) *lineScript {
	s.log(pool, &pb.StockGranted{Quantity: units, GrantedTotal: s.add("granted", 0, units)})
	return s
}

func (s *lineScript) receive(units int64) *lineScript {
	s.log(0, &pb.StockReceived{Quantity: units, ReceivedTotal: s.add("received", 0, units)})
	return s
}

func (s *lineScript) sell() *lineScript {
	s.hold(0, s.count[0], "outsider", 1, "")
	s.count[0]++
	return s
}

func (s *lineScript) next(edit func(*pb.Terms)) *pb.Terms {
	s.terms = proto.CloneOf(s.terms)
	s.terms.Version++
	edit(s.terms)
	return s.terms
}

func (s *lineScript) patch(edit func(*pb.Terms)) *lineScript {
	s.log(pool, &pb.SaleTermsChanged{Terms: s.next(edit)})
	return s
}

func (s *lineScript) pause(paused bool) *lineScript {
	return s.patch(func(t *pb.Terms) { t.Paused = paused }).push()
}

func (s *lineScript) draw(seed []byte) *lineScript {
	s.log(pool, &pb.SaleDrawn{Seed: seed, Terms: s.next(func(t *pb.Terms) { t.Seed = seed })})
	return s
}

func (s *lineScript) push() *lineScript {
	s.log(0, &pb.TermsAdopted{Terms: s.terms})
	s.log(1, &pb.TermsAdopted{Terms: s.terms})
	return s
}

func (s *lineScript) drawn() *lineScript { return s.after(time.Hour).draw(seed).push() }

// byLuck is some buyers in the order of the draw.
func byLuck() (first, second string) {
	hash := func(user string) []byte { return new(sha256.Sum256(slices.Concat(seed, []byte(user))))[:] }
	if bytes.Compare(hash("ada"), hash("zoë")) < 0 {
		return "ada", "zoë"
	}
	return "zoë", "ada"
}

func TestNoLawfulLineIsBlamed(t *testing.T) {
	line := newLineScript
	lucky, unlucky := byLuck()
	for name, s := range map[string]*lineScript{
		"in order":             line().join(1, "a", 1).join(0, "b", 1).restock(1).win("a").giveUp("a").recall(1, 1).win("b"),
		"too large":            line().join(0, "a", 3).join(0, "b", 1).restock(2).win("b").grant(1).receive(1).sell(),
		"segment by segment":   line().join(1, "a", 1).join(0, "b", 1).restock(2).name("b").name("a").arrive(0, 1).serve("b"),
		"joined after the ask": line().restock(2).join(0, "a", 1).join(0, "b", 1).win("b").grant(1),
		"named after leaving": line().join(1, "gone", 3).join(0, "a", 2).join(0, "b", 2).join(0, "c", 1).restock(4).
			leave("gone", pb.LineLeft_cancelled).name("c").name("gone").arrive(0, 1).serve("c").arrive(1, 3).recall(1, 3).win("a"),
		"a round cut by a crash":  line().join(1, "a", 1).join(0, "b", 1).restock(2).win("b").win("a"),
		"a withdrawal in a round": line().restock(1).join(0, "a", 1).restock(-1).restock(1).grant(1),
		"units from before the line": line(func(t *pb.Terms) { t.WaitingList, t.HasLine = false, false }).restock(1).
			patch(func(t *pb.Terms) { t.WaitingList, t.HasLine = true, true }).push().join(0, "a", 1).restock(-1).restock(1).grant(1),
		"a grant on its way":  line().join(0, "a", 1).restock(2).name("a").grant(1),
		"kept during a pause": line().join(0, "a", 1).pause(true).restock(2).grant(1).pause(false).win("a"),
		"named again":         line().join(0, "a", 1).restock(1).name("a").pause(true).arrive(0, 1).recall(0, 1).pause(false).win("a"),
		"after the end": line().join(0, "a", 1).restock(1).patch(func(t *pb.Terms) { t.EndsAt = timestamppb.New(noon) }).push().
			grant(1).leave("a", pb.LineLeft_unserved),
		"a limit freed by leaving": line().join(0, "a", 4).leave("a", pb.LineLeft_cancelled).join(0, "a", 4),
		"the draw, then the rest": line(withDraw).join(0, unlucky, 1).join(1, lucky, 1).drawn().join(0, "late", 1).recall(0, 1).win(lucky).
			recall(1, 1).win(unlucky).restock(2).win("late").grant(1).receive(1).sell(),
		"a clock behind the draw": line(withDraw).join(0, unlucky, 1).after(time.Hour).draw(seed).after(-time.Minute).join(1, lucky, 1).push().
			recall(0, 1).after(time.Minute).name(lucky).after(-time.Minute).arrive(1, 1).serve(lucky),
	} {
		require.Empty(t, s.Findings(), name)
	}
}

func TestAServedHoldIsExtendedFromWhenItBegan(t *testing.T) {
	s := newLineScript().join(0, "ada", 1).after(time.Hour).restock(1).win("ada")
	s.extend(time.Hour + 2*time.Minute)
	require.Empty(t, s.Findings())
	s.extend(time.Hour + 3*time.Minute)
	s.requireBlamed(t, audit.CheckTerms, "at the latest")
}

func TestEveryFaultOfALineIsCaught(t *testing.T) {
	line := newLineScript
	lucky, unlucky := byLuck()
	waiting := func() *lineScript { return line().join(0, "a", 1).join(1, "b", 1) }
	logged := func(s *lineScript, p *pb.LineStockGranted) *lineScript { s.log(pool, p); return s }
	for _, c := range []struct {
		check, detail string
		log           *lineScript
	}{
		{audit.CheckLine, "out of turn", waiting().restock(1).win("b")},
		{audit.CheckLine, "out of turn", waiting().restock(5).win("b")},
		{audit.CheckLine, "out of turn", line().join(1, "a", 1).join(1, "b", 1).join(0, "c", 1).restock(2).win("c")},
		{audit.CheckLine, "out of turn", line().join(0, "a", 3).join(0, "b", 2).join(0, "c", 1).restock(2).win("c")},
		{audit.CheckLine, "out of turn", line(withDraw).join(0, unlucky, 1).join(1, lucky, 1).drawn().recall(0, 1).win(unlucky)},
		{audit.CheckLine, "out of turn", line(withDraw).join(1, "a", 1).drawn().join(0, "late", 1).recall(0, 1).win("late")},
		{audit.CheckLine, "out of turn", waiting().restock(1).name("a").arrive(0, 1).recall(0, 1).win("b")},
		{audit.CheckLine, "outside the line", waiting().restock(1).grant(1)},
		{audit.CheckLine, "outside the line", line().restock(1).join(0, "a", 1).restock(1).grant(2)},
		{audit.CheckLine, "outside the line", waiting().pause(true).restock(1).grant(1)},
		{audit.CheckLine, "had to return", waiting().restock(1).win("a").giveUp("a").sell()},
		{audit.CheckLine, "had to return", waiting().restock(1).name("a").arrive(0, 1).sell()},
		{audit.CheckLine, "had to return", line(withDraw).drawn().sell()},
		{audit.CheckLine, "before the draw", line(withDraw).after(time.Hour).sell()},
		{audit.CheckLine, "none since the draw", line(withDraw).restock(1).grant(1).drawn().receive(1).sell()},
		{audit.CheckLine, "serves the line before the draw", line(withDraw).join(0, "a", 1).recall(0, 1).name("a")},
		{audit.CheckLine, "does not name it", waiting().join(0, "c", 1).restock(1).name("a").arrive(0, 1).serve("c")},
		{audit.CheckLine, "has been granted", waiting().restock(2).win("a").name("a")},
		{audit.CheckLine, "is no entry", logged(line().restock(1), &pb.LineStockGranted{Quantity: 1, GrantedTotal: 1, Entries: []int64{9}})},
		{audit.CheckLine, "not those of", logged(waiting().restock(2), &pb.LineStockGranted{Quantity: 2, GrantedTotal: 2, Entries: []int64{0}})},
		{audit.CheckLine, "queued_at", line().join(0, "a", 1, func(p *pb.LineJoined) { p.QueuedAt = timestamppb.New(noon) })},
		{audit.CheckLine, "queued_at", line().join(0, "a", 1, func(p *pb.LineJoined) { p.QueuedAt.Seconds += 2 })},
		{audit.CheckDraw, "its weight is 17", line(withDraw).join(0, "a", 1, weighing(17))},
		{audit.CheckDraw, "its weight is 2", line().join(0, "a", 1, weighing(2))},
		{audit.CheckMoves, "running total", logged(waiting().restock(1), &pb.LineStockGranted{Quantity: 1, GrantedTotal: 2, Entries: []int64{0}})},
		{audit.CheckMoves, "entries have received", line().restock(1).grant(1).arrive(0, 1)},
		{audit.CheckDraw, "before starts_at,", line(withDraw).after(time.Hour - time.Microsecond).draw(seed)},
		{audit.CheckDraw, "31 bytes", line(withDraw).after(time.Hour).draw(seed[1:])},
		{audit.CheckDraw, "drawn before", line(withDraw).drawn().draw(seed)},
		{audit.CheckDraw, "has no draw", line().draw(seed)},
		{audit.CheckDraw, "not the one", line(withDraw).drawn().patch(func(t *pb.Terms) { t.Seed = make([]byte, 32) })},
		{audit.CheckDraw, "not the one", line(withDraw).patch(func(t *pb.Terms) { t.Seed = seed })},
		{audit.CheckDraw, "its draw is true", line(withDraw).drawn().join(0, "a", 1, func(p *pb.LineJoined) { p.Draw = true })},
		{audit.CheckDraw, "its draw is false", line(withDraw).join(0, "a", 1, func(p *pb.LineJoined) { p.Draw = false })},
		{audit.CheckTerms, "lack has_line", line().patch(func(t *pb.Terms) { t.WaitingList, t.HasLine = false, false })},
		{audit.CheckTerms, "no waiting list", line().patch(func(t *pb.Terms) { t.WaitingList = false }).push().join(0, "a", 1)},
		{audit.CheckTerms, "took no entries", line(withDraw).after(-time.Second).join(0, "a", 1)},
		{audit.CheckTerms, "had not ended", waiting().leave("a", pb.LineLeft_unserved)},
		{audit.CheckTerms, "was paused", waiting().restock(1).pause(true).name("a")},
		{audit.CheckTerms, "was paused", waiting().restock(1).name("a").pause(true).arrive(0, 1).serve("a")},
		{audit.CheckLimit, "has 5 units", waiting().join(0, "a", 4)},
		{audit.CheckSteps, "was cancelled, not waiting", waiting().restock(1).name("a").leave("a", pb.LineLeft_cancelled).arrive(0, 1).serve("a")},
		{audit.CheckSteps, "was waiting, not held", waiting().giveUp("a")},
		{audit.CheckSteps, "no known reason", waiting().leave("a", 0)},
		{audit.CheckSteps, "its confirmed", line().join(0, "a", 1, func(p *pb.LineJoined) { p.Confirmed = true }).restock(1).win("a")},
	} {
		found := c.log.Findings()
		require.Len(t, found, 1, c.detail)
		require.Equal(t, c.check, found[0].GetCheck(), c.detail)
		require.Contains(t, found[0].GetDetail(), c.detail)
	}
}

func TestAnEntryIsForOneItem(t *testing.T) {
	s := scriptOf(drop(1, func(t *pb.Terms) { t.WaitingList, t.HasLine = true, true }))
	s.log(0, &pb.LineJoined{ReservationId: id(0, 0), UserId: "ada", Quantity: 2, Lines: lines("SC"), QueuedAt: timestamppb.New(noon)})
	s.requireBlamed(t, audit.CheckCart, "for one item")
}

func TestTheStockViewCountsEntries(t *testing.T) {
	s := newLineScript(withDraw).join(0, "a", 1).join(0, "b", 1).join(0, "c", 1).leave("a", pb.LineLeft_cancelled).
		drawn().leave("b", pb.LineLeft_cancelled)
	view := &pb.Stock{
		Sale: &pb.Sale{Terms: s.terms, CreatedAtUs: noon.UnixMicro()}, Total: 2, Segments: []*pb.SegmentStock{{Free: 1}, {Free: 1}},
		Waiting: 1, DrawEntries: 2,
	}
	s.CompareStock(audit.CheckStockTable, view)
	require.Empty(t, s.Findings())
	view.Waiting, view.DrawEntries = 2, 3
	s.CompareStock(audit.CheckStockTable, view)
	require.Equal(t, "waiting is 2, and the log says 1; draw_entries is 3, and the log says 2", s.Findings()[0].GetDetail())
}

// BenchmarkADraw audits a draw in which every tenth entry is served, in a round of its own, past nine that are too large.
func BenchmarkADraw(b *testing.B) {
	for _, entries := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint(entries), func(b *testing.B) {
			for b.Loop() {
				s := newLineScript(withDraw)
				for i := range entries * 9 / 10 {
					s.join(i%2, fmt.Sprint(i), 2)
					clear(s.entries)
					clear(s.places)
				}
				s.drawn()
				for i := range entries / 10 {
					user := fmt.Sprint("late", i)
					s.join(i%2, user, 1).restock(1).win(user)
				}
				require.Empty(b, s.Findings())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*entries), "ns/entry")
		})
	}
}
