package rules

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const (
	// serveGrace is how long a sale has to serve an entry that fits, unprompted.
	serveGrace = 300 * time.Millisecond
	// blindPause is between the pokes of a sale that has entries, until its Recount is in.
	blindPause = time.Second
)

// waitingListAgenda is the part of the agenda that sees free units beside waiting entries, draws that are due, and
// waiting lists that must close.
type waitingListAgenda struct {
	// sales has those with a waiting list, until they have ended and it is empty.
	sales map[string]*saleWaitingLists
	// watched has those that are overdue or may become so unprompted, and those that have changed since Overdue was last
	// asked. The others cost nothing until their next event or alarm.
	watched map[string]*saleWaitingLists
	// alarms has when sales that are not watched will open or end.
	alarms deadlines[*saleWaitingLists]
}

func newWaitingListAgenda() waitingListAgenda {
	return waitingListAgenda{sales: map[string]*saleWaitingLists{}, watched: map[string]*saleWaitingLists{}}
}

type saleWaitingLists struct {
	id string
	// terms is nil if the sale was forgotten just before a segment with a slower clock logged an entry.
	terms     *pb.Terms
	windows   itemWindows
	remaining freeUnits
	// countedFrom is set while remaining leaves out the events before that position.
	countedFrom *events.Position
	waiting     map[string]*quantities
	bySegment   map[int]int64
	// fitsSince is when an entry was first seen to fit, since one was last served.
	fitsSince time.Time
	// alarmAt is the time of the alarm that counts, in microseconds, or 0.
	alarmAt int64
}

func newSaleWaitingLists(id string) *saleWaitingLists {
	return &saleWaitingLists{id: id, remaining: freeUnits{}, waiting: map[string]*quantities{}, bySegment: map[int]int64{}}
}

func (a *waitingListAgenda) evolve(e *events.Recorded, effect *domain.Effect) {
	id, entries := e.Stream.Sale, effect.Entries()
	newTerms := effect.Terms.GetHasLine() && e.Stream.Kind == events.KindSale
	s := a.sales[id]
	if s == nil {
		if !newTerms && entries <= 0 {
			return
		}
		s = newSaleWaitingLists(id)
		a.sales[id] = s
		if _, creates := e.Payload.(*pb.SaleCreated); !creates {
			s.countedFrom = new(e.Position)
		}
	}
	if changed := s.remaining.count(effect); changed && len(s.waiting) > 0 || newTerms || entries != 0 {
		a.watched[id] = s
	}
	if e.Stream.Kind == events.KindSale {
		s.windows.evolve(e.Payload, s.countedFrom != nil)
	}
	if newTerms {
		s.terms = waitingListTerms(effect.Terms)
	}
	if listed, lists := e.Payload.(*pb.ItemsListed); lists && s.terms != nil {
		s.terms.MoreItems, a.watched[id] = listed.GetMoreItems(), s
	}
	if entries == 0 {
		return
	}
	var item string
	if len(effect.Lines) > 0 {
		item = effect.Lines[0].GetItem()
	}
	s.addEntries(item, effect.Units, entries)
	if s.bySegment[e.Stream.Segment] += entries; effect.Each.Free < 0 {
		s.fitsSince = time.Time{}
	}
}

// waitingListTerms is the terms that say when a waiting list is served.
func waitingListTerms(t *pb.Terms) *pb.Terms {
	return &pb.Terms{
		StartsAt: t.GetStartsAt(), EndsAt: t.GetEndsAt(), EarlyStartsAt: t.GetEarlyStartsAt(), Paused: t.GetPaused(), Ended: t.GetEnded(),
		HasLine: t.GetHasLine(), HasDraw: t.GetHasDraw(), Seed: t.GetSeed(), MoreItems: t.GetMoreItems(),
		Commitment: t.GetCommitment(), DrawBeacon: t.GetDrawBeacon(), BeaconRound: t.GetBeaconRound(),
	}
}

func (s *saleWaitingLists) addEntries(item string, quantity, entries int64) {
	if s.waiting[item] == nil {
		s.waiting[item] = new(quantities)
	}
	if s.waiting[item].add(quantity, entries); s.waiting[item].empty() {
		delete(s.waiting, item)
	}
}

func (s *saleWaitingLists) anyMayFit(now time.Time) bool {
	for item, waiting := range s.waiting {
		if s.countedFrom != nil || waiting.above(0) <= s.remaining[item] && domain.ItemStateAt(s.windows.byID[item], now) == pb.Stock_open {
			return true
		}
	}
	return false
}

// mustClose reports whether entries wait in a sale, or for an item, that has ended.
func (s *saleWaitingLists) mustClose(now time.Time) bool {
	ended := domain.StateAt(s.terms, now) == pb.Stock_ended
	if !ended && len(s.windows.byID) == 0 {
		return false
	}
	for item := range s.waiting {
		if ended || domain.ItemStateAt(s.windows.byID[item], now) == pb.Stock_ended {
			return true
		}
	}
	return false
}

func (a *waitingListAgenda) forget(id string) {
	delete(a.sales, id)
	delete(a.watched, id)
}

// forgetFinished drops the sales that have ended and have no entries, and the alarms that no longer count.
func (a *waitingListAgenda) forgetFinished(now time.Time) {
	a.alarms = nil
	for id, s := range a.sales {
		if len(s.waiting) == 0 && (s.terms == nil || domain.StateAt(s.terms, now) == pb.Stock_ended) {
			a.forget(id)
		} else if s.alarmAt != 0 {
			a.alarms.push(s.alarmAt, s)
		}
	}
}

func (a *waitingListAgenda) addOverdue(actors map[events.Stream]struct{}, now time.Time) {
	for ; len(a.alarms) > 0 && a.alarms[0].at <= now.UnixMicro(); a.alarms.pop() {
		if s := a.alarms[0].item; s.alarmAt == a.alarms[0].at && a.sales[s.id] == s {
			s.alarmAt, a.watched[s.id] = 0, s
		}
	}
	for id, s := range a.watched {
		fits := (s.terms == nil || domain.ServesWaitingListAt(s.terms, now)) && s.anyMayFit(now)
		if !fits {
			s.fitsSince = time.Time{}
		} else if s.fitsSince.IsZero() {
			s.fitsSince = now
		}
		switch {
		case s.terms.GetMoreItems() > 0:
			delete(a.watched, id) // It has not opened, and may never.
		case drawIsDue(s.terms, now) && s.terms.GetDrawBeacon(): // A poke cannot help it. It stays watched, for DueDraws.
		case drawIsDue(s.terms, now), NeedsCommitment(s.terms) && domain.StateAt(s.terms, now) != pb.Stock_ended, fits && now.Sub(s.fitsSince) >= serveGrace:
			actors[events.SaleStream(id)] = struct{}{} // Its poke reaches the segments too.
			if s.countedFrom != nil {
				s.fitsSince = now.Add(blindPause - serveGrace)
			}
		case s.mustClose(now):
			for segment, entries := range s.bySegment {
				if entries > 0 {
					actors[events.SegmentStream(id, segment)] = struct{}{}
				}
			}
		case !fits:
			delete(a.watched, id)
			a.setAlarm(s, now)
		}
	}
}

// DueDraw is a draw whose time has come. Round is 0 unless it is by beacon.
type DueDraw struct {
	Sale  string
	Round int64
}

// ByBeacon reports whether it needs a round.
func (d DueDraw) ByBeacon() bool { return d.Round > 0 }

// DueDraws lists them in no order. It must follow Overdue for the same time.
func (a *Agenda) DueDraws(now time.Time) (due []DueDraw) {
	for id, s := range a.waiting.watched {
		if drawIsDue(s.terms, now) {
			due = append(due, DueDraw{id, s.terms.GetBeaconRound()})
		}
	}
	return due
}

// setAlarm has a sale watched again at the next time that its terms name, or those of an item that entries await.
func (a *waitingListAgenda) setAlarm(s *saleWaitingLists, now time.Time) {
	var next int64
	consider := func(times ...*timestamppb.Timestamp) {
		for _, t := range times {
			if t != nil && now.Before(t.AsTime()) && (next == 0 || microsUp(t) < next) {
				next = microsUp(t)
			}
		}
	}
	consider(s.terms.GetEarlyStartsAt(), s.terms.GetStartsAt(), s.terms.GetEndsAt())
	for item := range s.waiting {
		consider(s.windows.byID[item].GetStartsAt(), s.windows.byID[item].GetEndsAt())
	}
	if next != s.alarmAt && next != 0 {
		a.alarms.push(next, s)
	}
	s.alarmAt = next
}
