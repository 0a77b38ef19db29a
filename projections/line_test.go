package projections

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
)

const dropID = "drop"

// drop is a sale with a draw, which has no stock but what serve brings.
type drop struct {
	*site
	owner   *rules.Sale
	items   []string
	ranks   map[string][]byte
	granted map[int]domain.Tally
}

var dropSeed = []byte("thirty-two bytes that seed a drop")[:domain.SeedBytes]

func (s *site) openDrop(items []string) *drop {
	require.NoError(s.t, events.RaiseFormat(s.t.Context(), s.store))
	d := &drop{site: s, owner: rules.NewSale(dropID), items: items, ranks: map[string][]byte{}, granted: map[int]domain.Tally{}}
	terms := &pb.Terms{
		Name: "nul\x00", Segments: 3, HoldSeconds: 6000, WaitingList: true,
		DrawOpensAt: timestamppb.New(s.now), StartsAt: timestamppb.New(s.now.Add(time.Minute)), EndsAt: timestamppb.New(s.now.Add(time.Hour / 2)),
	}
	for _, item := range items {
		terms.Items = append(terms.Items, &pb.Item{Id: item})
	}
	created, refusal := d.owner.DecideCreate(terms, s.now)
	require.Nil(s.t, refusal)
	rules.Commit(created.GetTerms(), dropSeed)
	s.recordOfSale(dropID, d.owner, created)
	for n := range int(terms.Segments) {
		s.sales[dropID] = append(s.sales[dropID], rules.NewSegment(dropID, n, created.GetTerms()))
	}
	return d
}

func (d *drop) join(count int) (ids []string) {
	for range count {
		d.now = d.now.Add(time.Duration(d.random.IntN(2)) * time.Millisecond)
		p := &pb.Purchase{UserId: fmt.Sprint("buyer", d.random.IntN(50)), Quantity: 2, Wait: true, Confirm: d.random.IntN(2) == 0, Reference: "cart"}
		p.Weight = d.random.Int32N(5)
		if len(d.items) > 0 {
			p.Item = d.items[d.random.IntN(len(d.items))]
		}
		home := rules.HomeSegment(p.GetUserId(), len(d.sales[dropID]))
		decision := d.sales[dropID][home].DecidePurchase(p, d.now, d.random.Uint64())
		if decision.Event == nil {
			decision, _ = d.sales[dropID][home].DecideEntry(p, d.now, d.random.Uint64())
		}
		d.record(events.SegmentStream(dropID, home), decision)
		joined := decision.Event.(*pb.LineJoined)
		if ids = append(ids, joined.GetReservationId()); !joined.GetDraw() {
			d.ranks[joined.GetReservationId()] = domain.QueuedRank(d.now.UnixMicro())
		}
	}
	d.flush()
	return ids
}

func (d *drop) cancel(ids []string) {
	for _, id := range ids {
		d.step(&pb.Step{ReservationId: id, Action: pb.Step_cancel})
	}
	d.flush()
}

func (d *drop) draw() {
	drawn := d.owner.DecideDraw(d.now, dropSeed)
	d.recordOfSale(dropID, d.owner, drawn)
	for n := range d.sales[dropID] {
		d.record(events.SegmentStream(dropID, n), rules.Decision{Event: &pb.TermsAdopted{Terms: drawn.GetTerms()}})
	}
	d.flush()
}

// line has the waiting entries of all items, in order.
func (d *drop) line() []*pb.Reservation {
	rank := func(r *pb.Reservation) []byte {
		if queued, found := d.ranks[r.GetId()]; found {
			return queued
		}
		return domain.DrawRank(domain.DrawHash(d.owner.Terms().GetSeed(), r.GetUserId(), r.GetWeight()))
	}
	all := slices.SortedFunc(maps.Values(d.told), func(a, b *pb.Reservation) int {
		return cmp.Or(bytes.Compare(rank(a), rank(b)), cmp.Compare(a.GetId(), b.GetId()))
	})
	return slices.DeleteFunc(all, func(r *pb.Reservation) bool { return r.GetStatus() != pb.Reservation_waiting })
}

func itemOf(r *pb.Reservation) string {
	if len(r.GetLines()) == 0 {
		return ""
	}
	return r.GetLines()[0].GetItem()
}

func (d *drop) serve(count int) {
	for _, r := range d.line()[:count] {
		id, _ := domain.ParseReservationID(r.GetId())
		home, items := int(id.Segment), d.owner.Items()
		adjusted, _ := d.owner.DecideAdjustment(&pb.Adjustment{Delta: r.GetQuantity(), Item: itemOf(r)})
		d.recordOfSale(dropID, d.owner, adjusted)
		if d.granted[home] == nil {
			d.granted[home] = make(domain.Tally, items.Len())
		}
		place, _ := items.Place(itemOf(r))
		d.granted[home][place] += r.GetQuantity()
		totals := domain.Cart{{Item: place, Count: d.granted[home][place]}}
		d.recordOfSale(dropID, d.owner, &pb.LineStockGranted{
			Segment: int32(home), Quantity: r.GetQuantity(), Lines: r.GetLines(), Entries: []int64{int64(id.Ordinal)},
			GrantedTotal: d.granted[home].Sum(), Totals: items.Lines(totals),
		})
		segment, stream := d.sales[dropID][home], events.SegmentStream(dropID, home)
		d.record(stream, rules.Decision{Event: segment.DecideReceiveForEntries(totals)})
		served := segment.DecideServe(int64(id.Ordinal), d.now)
		d.record(stream, rules.Decision{Event: served})
		if r.Status = pb.Reservation_confirmed; !served.GetConfirmed() {
			r.Status, r.ExpiresAtUs = pb.Reservation_held, served.GetExpiresAt().AsTime().UnixMicro()
		}
		d.flush()
	}
}

func (d *drop) end() {
	d.now = d.owner.Terms().GetEndsAt().AsTime()
	for n, segment := range d.sales[dropID] {
		for left := segment.DecideUnserved(d.now); left != nil; left = segment.DecideUnserved(d.now) {
			d.record(events.SegmentStream(dropID, n), rules.Decision{Event: left})
			d.told[left.GetReservationId()].Status = pb.Reservation_unserved
		}
	}
	d.flush()
}

// expect checks the rows, the counts and every place.
func (d *drop) expect(v *Views, waiting, drawEntries int) {
	d.t.Helper()
	d.verify(v)
	stock, err := v.Stock(d.t.Context(), dropID)
	require.NoError(d.t, err)
	require.EqualValues(d.t, waiting, stock.GetWaiting())
	require.EqualValues(d.t, drawEntries, stock.GetDrawEntries())
	_, stored, err := v.db.FindStock(d.t.Context(), dropID)
	require.NoError(d.t, err)
	require.True(d.t, proto.Equal(stock, stored), "memory has %v, and the table %v", stock, stored)
	require.Len(d.t, allOrders(d.t, v, &pb.OrderQuery{Status: pb.Reservation_waiting, Limit: 7}), waiting)

	counts := map[string]int64{}
	for _, r := range d.line() {
		rig.Await(d.t, "a place in line", func() error {
			if ahead, known := v.Ahead(r); known == domain.AwaitsDraw(d.owner.Terms()) || known && ahead != counts[itemOf(r)] {
				return fmt.Errorf("it is %d (known: %t), not %d", ahead, known, counts[itemOf(r)])
			}
			return nil
		})
		counts[itemOf(r)]++
	}
	for n, item := range d.items {
		require.Equal(d.t, counts[item], stock.GetItems()[n].GetWaiting(), item)
	}
}

func TestTheViewsFollowADrawAndItsLine(t *testing.T) {
	for name, items := range map[string][]string{"with items": sizes, "without": nil} {
		t.Run(name, func(t *testing.T) { onBoth(t, func(t *testing.T, s *site) { followDrop(t, s.openDrop(items)) }) })
	}
}

func followDrop(t *testing.T, d *drop) {
	metrics := prometheus.NewRegistry()
	d.config.Metrics = metrics
	v := d.start()
	restart := func() { require.NoError(t, v.Close()); v = d.start() }
	entrants := d.join(60)
	d.now = d.owner.Terms().GetStartsAt().AsTime()
	late := d.join(10)
	d.expect(v, 70, 60)
	restart()
	d.cancel(slices.Concat(entrants[:5], late[:3]))
	d.expect(v, 62, 55)

	d.draw()
	d.expect(v, 62, 55)
	d.serve(8)
	d.cancel(late[3:5])
	d.expect(v, 52, 55)
	restart()
	d.join(20)
	d.serve(2)
	d.expect(v, 70, 55)
	require.NoError(t, v.Rebuild(t.Context(), "stock"))
	d.expect(v, 70, 55)
	families, err := metrics.Gather()
	require.NoError(t, err)
	values := map[string]float64{}
	for _, family := range families {
		values[family.GetName()] = family.GetMetric()[0].GetGauge().GetValue() + family.GetMetric()[0].GetCounter().GetValue()
	}
	require.Subset(t, values, map[string]float64{"flashsale_line_waiting": 70, "flashsale_line_served_total": 10})
	if terms := d.owner.Terms(); d.config.URL != "" {
		require.Equal(t, fmt.Sprintf("(70,10,55,%s,%d,70,70)", hex.EncodeToString(terms.GetSeed()), terms.GetDrawnAt().AsTime().UnixMicro()),
			d.rows(`SELECT waiting, served, draw_entries, seed, (extract(epoch FROM drawn_at) * 1e6)::bigint,
				(SELECT sum(waiting) FROM stock_items), (SELECT count(*) FROM order_lines WHERE status = 'waiting') FROM stock`))
	}

	last := proto.CloneOf(d.line()[0])
	d.end()
	d.expect(v, 0, 55)
	require.Len(t, allOrders(t, v, &pb.OrderQuery{Status: pb.Reservation_unserved, Limit: 7}), 70)
	_, known := v.Ahead(last)
	require.False(t, known)
}

func TestPlacesFollowALogThatGoesBack(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		d := s.openDrop(sizes)
		entrants := d.join(30)
		d.now = d.owner.Terms().GetStartsAt().AsTime()
		d.draw()
		now, promote := d.now, s.withStandby()
		nodes := []*Views{s.start()}
		if s.config.URL != "" {
			nodes = append(nodes, s.start())
		}
		// The rules must not see what the standby lacks.
		for _, id := range entrants[:10] {
			r := s.told[id]
			s.append(events.SegmentStream(dropID, rules.HomeSegment(r.GetUserId(), 3)), events.New(&pb.LineLeft{
				ReservationId: id, UserId: r.GetUserId(), Quantity: r.GetQuantity(), Lines: r.GetLines(), Reason: pb.LineLeft_cancelled,
			}, now))
		}
		for _, v := range nodes {
			s.settle(v)
			_, known := v.Ahead(s.told[entrants[0]])
			require.False(t, known)
		}
		promote()
		d.now = now
		d.join(5)
		for _, v := range nodes {
			d.expect(v, 35, 30)
		}
	})
}
