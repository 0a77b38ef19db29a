package sim

import (
	"time"

	"github.com/google/uuid"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// finality is promise 12: nothing that lands was decided after its command had been answered.
type finality struct {
	w        *world
	commands map[string]*command
	// decidedAt has the true time of each event's decision.
	decidedAt map[uuid.UUID]time.Time
}

// command is all the submissions that would lead to the same event.
type command struct {
	unanswered int
	answeredAt time.Time
	// losses is the store's count at the first of them. A copy may redo what the log has lost.
	losses int
}

func newFinality(w *world) *finality {
	return &finality{w: w, commands: map[string]*command{}, decidedAt: map[uuid.UUID]time.Time{}}
}

func (f *finality) open(request *pb.Request) (answered func()) {
	names := commandsIn(request)
	for _, name := range names {
		if f.commands[name] == nil {
			f.commands[name] = &command{losses: f.w.store.losses}
		}
		f.commands[name].unanswered++
	}
	return func() {
		for _, name := range names {
			f.commands[name].unanswered--
			f.commands[name].answeredAt = f.w.now
		}
	}
}

func (f *finality) noteDecisions(batch []events.Event, skew time.Duration) {
	for _, e := range batch {
		if _, known := f.decidedAt[e.ID]; !known {
			f.decidedAt[e.ID] = e.Time.Add(-skew)
		}
	}
}

func (f *finality) check(e events.Event) {
	var clockError time.Duration
	if f.w.conditions.odds[stepClock] > 0 {
		clockError = 4 * maxSkew // One step while a copy waits, and one between the decision and its append.
	}
	name := commandOf(e.Payload)
	if c := f.commands[name]; c != nil && c.unanswered == 0 && c.losses == f.w.store.losses && f.decidedAt[e.ID].Sub(c.answeredAt) > clockError {
		f.w.violate("not final: %s was decided %s after its answer", name, f.decidedAt[e.ID].Sub(c.answeredAt))
	}
}

func commandsIn(request *pb.Request) (names []string) {
	switch kind := request.GetKind().(type) {
	case *pb.Request_Purchases:
		for _, p := range kind.Purchases.GetPurchases() {
			names = append(names, "purchase "+p.GetReference())
		}
	case *pb.Request_Step:
		names = append(names, kind.Step.GetAction().String()+" "+kind.Step.GetReservationId())
	case *pb.Request_Adjustment:
		names = append(names, "adjustment "+kind.Adjustment.GetIdempotencyKey())
	case *pb.Request_Patch:
		names = append(names, "patch "+kind.Patch.GetCommandId())
	}
	return names
}

// commandOf is empty for an event that no client asked for.
func commandOf(payload events.Payload) string {
	switch p := payload.(type) {
	case *pb.StockReserved:
		return "purchase " + p.GetReference()
	case *pb.ReservationConfirmed:
		return "confirm " + p.GetReservationId()
	case *pb.ReservationExtended:
		return "extend " + p.GetReservationId()
	case *pb.ReservationReleased:
		actions := map[pb.ReservationReleased_Reason]string{pb.ReservationReleased_cancelled: "cancel", pb.ReservationReleased_refunded: "refund"}
		return actions[p.GetReason()] + " " + p.GetReservationId()
	case *pb.StockAdjusted:
		return "adjustment " + p.GetIdempotencyKey()
	case *pb.SaleTermsChanged:
		return "patch " + p.GetCommandId()
	default:
		return ""
	}
}
