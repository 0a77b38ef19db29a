package projections

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig/pgrig"
)

// BenchmarkLongLine has b.N entries join, be drawn and end unserved, with a restart between. To see whether the cost
// of each is flat, compare -benchtime 100000x with 1000000x.
func BenchmarkLongLine(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkLongLine(b, "") })
	b.Run("postgres", func(b *testing.B) { benchmarkLongLine(b, pgrig.Database(b)) })
}

func benchmarkLongLine(b *testing.B, url string) {
	d := newSite(b, url).openDrop(sizes)
	d.create("other", 1)
	v := d.start()
	segments := len(d.sales[dropID])
	id := func(n int) string {
		return domain.ReservationID{Sale: dropID, Segment: uint8(n % segments), Ordinal: uint32(n / segments)}.String()
	}
	lines := func(n int) []*pb.Line { return []*pb.Line{{Item: sizes[n%len(sizes)], Quantity: 1}} }
	// until sells in the other sale meanwhile, and notes the longest that its stock took to show that.
	var slowest time.Duration
	until := func(done func() bool) {
		for !done() && wait.For(b.Context(), 10*time.Millisecond) {
			d.buy("other", &pb.Purchase{UserId: "ann", Quantity: 1})
			d.flush()
			began := time.Now()
			_, err := v.SearchSales(b.Context(), "", false, "", 1)
			require.NoError(b, err)
			slowest = max(slowest, time.Since(began))
		}
	}
	forAll := func(unit string, status pb.Reservation_Status, payload func(n int) events.Payload) {
		began := time.Now()
		for n := range b.N {
			stream := events.SegmentStream(dropID, n%segments)
			if d.unsent[stream] = append(d.unsent[stream], events.New(payload(n), time.Now())); n%1500 == 1499 {
				d.flush()
			}
		}
		d.flush()
		until(func() bool {
			return len(allOrders(b, v, &pb.OrderQuery{UserId: fmt.Sprint(b.N - 1), Status: status})) > 0
		})
		b.ReportMetric(float64(time.Since(began))/float64(b.N), unit)
	}
	placed := func(unit string, begin func()) {
		began := time.Now()
		begin()
		until(func() bool {
			_, known := v.Ahead(&pb.Reservation{Id: id(rand.IntN(b.N)), SaleId: dropID, Status: pb.Reservation_waiting})
			return known
		})
		b.ReportMetric(time.Since(began).Seconds(), unit)
	}

	forAll("ns/join", pb.Reservation_waiting, func(n int) events.Payload {
		return &pb.LineJoined{ReservationId: id(n), UserId: fmt.Sprint(n), Quantity: 1, Lines: lines(n), Draw: true, QueuedAt: timestamppb.Now()}
	})
	d.now = d.owner.Terms().GetStartsAt().AsTime()
	placed("s-to-draw", func() { d.recordOfSale(dropID, d.owner, d.owner.DecideDraw(d.now, dropSeed)) })
	d.settle(v)
	require.NoError(b, v.Close())
	placed("s-to-restart", func() { v = d.start() })
	forAll("ns/leave", pb.Reservation_unserved, func(n int) events.Payload {
		return &pb.LineLeft{ReservationId: id(n), UserId: fmt.Sprint(n), Quantity: 1, Lines: lines(n), Reason: pb.LineLeft_unserved}
	})
	b.ReportMetric(slowest.Seconds(), "s-other-sale-at-worst")
	b.ReportMetric(0, "ns/op")
}
