package projections

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/events/sqlite"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// shop writes what the rules decide straight to a log, and remembers each reservation as it was last told.
type shop struct {
	t      testing.TB
	store  events.Store
	random *rand.Rand
	now    time.Time
	sales  map[string][]*rules.Segment
	heads  map[events.Stream]events.Revision
	unsent map[events.Stream][]events.Event
	told   map[string]*pb.Reservation
	ids    []string
}

func newShop(t testing.TB) *shop {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return &shop{
		t: t, store: store, random: rand.New(rand.NewPCG(1, 2)), now: time.Now().Add(-time.Hour),
		sales: map[string][]*rules.Segment{}, heads: map[events.Stream]events.Revision{},
		unsent: map[events.Stream][]events.Event{}, told: map[string]*pb.Reservation{},
	}
}

func (s *shop) append(stream events.Stream, batch ...events.Event) {
	const perAppend = 500
	for len(batch) > 0 {
		n := min(len(batch), perAppend)
		require.NoError(s.t, events.Commit(s.t.Context(), s.store, stream, s.heads[stream]-1, batch[:n], events.Guard{}))
		s.heads[stream] += events.Revision(n)
		batch = batch[n:]
	}
}

func (s *shop) create(sale string, segments int32) {
	terms := &pb.Terms{
		Version: 1, Name: "name\x00 of " + sale, Stock: 100_000_001, Segments: segments, HoldSeconds: 60,
		Metadata: map[string]string{"sku": "é"},
	}
	s.append(events.SaleStream(sale), events.New(&pb.SaleCreated{Terms: terms}, s.now))
	for n := range int(segments) {
		s.sales[sale] = append(s.sales[sale], rules.NewSegment(sale, n, terms))
	}
}

func (s *shop) record(stream events.Stream, d rules.Decision) {
	if d.Event == nil {
		return
	}
	for _, payload := range []events.Payload{d.Event, d.Then} {
		if payload == nil {
			break
		}
		e := events.New(payload, s.now)
		require.NoError(s.t, s.sales[stream.Sale][stream.Segment].Evolve(e))
		s.unsent[stream] = append(s.unsent[stream], e)
	}
	if r := cmp.Or(d.Outcome.GetReservation(), d.Outcome.GetRefusal().GetReservation()); r != nil {
		s.told[r.GetId()] = r
	} else if expiry, ok := d.Event.(*pb.ReservationReleased); ok {
		s.told[expiry.GetReservationId()].Status = pb.Reservation_expired
	}
}

func (s *shop) flush() {
	for stream, batch := range s.unsent {
		s.append(stream, batch...)
	}
	clear(s.unsent)
}

func (s *shop) buy(sale string, p *pb.Purchase) string {
	home := rules.HomeSegment(p.GetUserId(), len(s.sales[sale]))
	d := s.sales[sale][home].DecidePurchase(p, s.now, s.random.Uint64())
	s.record(events.SegmentStream(sale, home), d)
	s.ids = append(s.ids, d.Outcome.GetReservation().GetId())
	return d.Outcome.GetReservation().GetId()
}

func (s *shop) step(step *pb.Step) {
	id, _ := domain.ParseReservationID(step.GetReservationId())
	s.record(events.SegmentStream(id.Sale, int(id.Segment)), s.sales[id.Sale][id.Segment].DecideStep(step, s.now))
}

// trade makes random purchases and steps of every kind, with awkward texts.
func (s *shop) trade(sale string, commands int) {
	references := []string{"", "order-1", "'; DROP TABLE orders; --", "nul\x00here", "注文\t\n\\N"}
	actions := []pb.Step_Action{pb.Step_confirm, pb.Step_cancel, pb.Step_refund, pb.Step_extend}
	for range commands {
		s.now = s.now.Add(time.Duration(s.random.IntN(400_000)) * time.Microsecond)
		reference := references[s.random.IntN(len(references))]
		if len(s.ids) == 0 || s.random.IntN(2) == 0 {
			s.buy(sale, &pb.Purchase{
				UserId: fmt.Sprintf("büyer'%d", s.random.IntN(20)), Quantity: 1 + s.random.Int64N(3),
				Confirm: s.random.IntN(4) == 0, Reference: reference,
			})
			continue
		}
		s.step(&pb.Step{
			ReservationId: s.ids[s.random.IntN(len(s.ids))], Action: actions[s.random.IntN(len(actions))],
			Reference: reference, ExpiresAtUs: s.now.Add(70 * time.Second).UnixMicro(),
		})
	}
	s.flush()
}

// open creates a sale with some trade.
func (s *shop) open(sale string, commands int) {
	s.create(sale, 3)
	s.trade(sale, commands)
}
