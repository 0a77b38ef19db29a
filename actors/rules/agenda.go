package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// pushGrace is how long a sale has to push new terms, or to finish an adjustment, unprompted.
const pushGrace = time.Second

// Agenda folds the log into what sleeping actors owe: holds to release, terms to push, adjustments to finish, waiting lists
// to serve, and purges to carry out. It keeps nothing of a sale that has finished.
type Agenda struct {
	holds   holdAgenda
	pushes  map[string]*push
	waiting waitingListAgenda
	purges  map[string]events.Purge
	// adjustments has the sales with an unfinished one, and when each is overdue.
	adjustments map[string]time.Time
}

type push struct {
	version  int64
	awaited  int32
	deadline time.Time
}

// NewAgenda is the agenda of an empty log.
func NewAgenda() *Agenda {
	return &Agenda{
		holds: newHoldAgenda(), pushes: map[string]*push{}, purges: map[string]events.Purge{},
		waiting: newWaitingListAgenda(), adjustments: map[string]time.Time{},
	}
}

// Evolve applies the log's next event.
func (a *Agenda) Evolve(e *events.Recorded) {
	effect := domain.EffectOf(e.Payload)
	if effect.Purges {
		a.purge(e)
		return
	}
	a.waiting.evolve(e, &effect)
	a.holds.evolve(e.Stream, effect.Timer)
	if adjusted, ok := e.Payload.(*pb.StockAdjusted); ok {
		if delete(a.adjustments, e.Stream.Sale); adjusted.GetLinesLeft() > 0 {
			a.adjustments[e.Stream.Sale] = e.Time.Add(pushGrace)
		}
	}
	switch terms := effect.Terms; {
	case terms.GetVersion() <= 1:
	case e.Stream.Kind == events.KindSale:
		a.pushes[e.Stream.Sale] = &push{version: terms.GetVersion(), awaited: terms.GetSegments(), deadline: e.Time.Add(pushGrace)}
	default:
		if p := a.pushes[e.Stream.Sale]; p != nil && p.version == terms.GetVersion() {
			if p.awaited--; p.awaited == 0 {
				delete(a.pushes, e.Stream.Sale)
			}
		}
	}
}

// purge also drops the counts that are left wrong if some of the sale's events have been removed already.
func (a *Agenda) purge(e *events.Recorded) {
	sale := e.Stream.Sale
	a.purges[sale], _ = events.PurgeOf(e)
	a.holds.forget(sale)
	delete(a.pushes, sale)
	delete(a.adjustments, sale)
	a.waiting.forget(sale)
}

// Purges lists those whose sales may still have events, in the log's order.
func (a *Agenda) Purges() []events.Purge {
	return slices.SortedFunc(maps.Values(a.purges), func(a, b events.Purge) int { return a.Position.Compare(b.Position) })
}

// Removed takes a purge off the list, once it is carried out. The log does not show that.
func (a *Agenda) Removed(purge events.Purge) {
	if a.purges[purge.Sale] == purge {
		delete(a.purges, purge.Sale)
	}
}

// Overdue lists the actors that should have acted by now, in a fixed order. They stay on it until the log shows
// that they have.
func (a *Agenda) Overdue(now time.Time) []events.Stream {
	actors := map[events.Stream]struct{}{}
	a.holds.addOverdue(actors, now)
	for sale, p := range a.pushes {
		if !now.Before(p.deadline) {
			actors[events.SaleStream(sale)] = struct{}{}
		}
	}
	for sale, deadline := range a.adjustments {
		if !now.Before(deadline) {
			actors[events.SaleStream(sale)] = struct{}{}
		}
	}
	a.waiting.addOverdue(actors, now)
	return slices.SortedFunc(maps.Keys(actors), func(a, b events.Stream) int {
		return cmp.Or(cmp.Compare(a.Sale, b.Sale), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Segment, b.Segment))
	})
}

// EndingBy lists the segments with a hold that ends by a time, the earliest first. It looks at every segment with holds.
func (a *Agenda) EndingBy(end time.Time) []events.Stream {
	return a.holds.endingBy(tickOf(end.UnixMicro()))
}
