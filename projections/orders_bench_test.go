//go:build unix

package projections

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/projections/tables"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig/pgrig"
)

// orderLoad is purchases by random buyers.
type orderLoad struct {
	sales, lines int
	// paid has each order paid for, paidAfter orders later.
	paid      bool
	paidAfter int
	// perCommit counts orders.
	perCommit int
}

// BenchmarkOrderTable folds and writes orders. cpu-ns/op leaves out the time of a Postgres server. To see whether the
// rate is flat, compare -benchtime 1000000x with 10000000x.
func BenchmarkOrderTable(b *testing.B) {
	for _, c := range []struct {
		name string
		orderLoad
	}{
		{"sales=1", orderLoad{sales: 1, perCommit: eventsPerChunk}},
		{"sales=100", orderLoad{sales: 100, perCommit: eventsPerChunk}},
		{"sales=1000", orderLoad{sales: 1000, perCommit: eventsPerChunk}},
		{"small-commits-sales=1", orderLoad{sales: 1, perCommit: 8192}},
		{"small-commits-sales=100", orderLoad{sales: 100, perCommit: 8192}},
		{"small-commits-sales=1000", orderLoad{sales: 1000, perCommit: 8192}},
		{"lines=1", orderLoad{sales: 1, lines: 1, perCommit: eventsPerChunk}},
		{"lines=3", orderLoad{sales: 1, lines: 3, perCommit: eventsPerChunk}},
		{"paid-at-once", orderLoad{sales: 1, paid: true, paidAfter: 500, perCommit: eventsPerChunk / 2}},
		{"paid-later", orderLoad{sales: 1, paid: true, paidAfter: eventsPerChunk, perCommit: eventsPerChunk / 2}},
	} {
		b.Run("sqlite/"+c.name, func(b *testing.B) { benchmarkOrderTable(b, "", c.orderLoad) })
		b.Run("postgres/"+c.name, func(b *testing.B) { benchmarkOrderTable(b, pgrig.Database(b), c.orderLoad) })
	}
}

func benchmarkOrderTable(b *testing.B, url string, load orderLoad) {
	config := newSite(b, url).config
	db, err := openTables(b.Context(), config, config.Logger)
	require.NoError(b, err)
	defer db.Close()
	at, f, err := loadOrders(b.Context(), db, tables.Live)
	require.NoError(b, err)
	source := &orderSource{orderLoad: load, ordinals: make([][10]uint32, load.sales)}
	for sale := range load.sales {
		source.saleIDs = append(source.saleIDs, fmt.Sprint("s", sale))
		require.NoError(b, f.apply(&events.Recorded{Event: events.New(&pb.SaleCreated{}, time.Now()), Stream: events.SaleStream(source.saleIDs[sale])}))
	}
	var page []events.Recorded
	var cpu time.Duration
	b.ResetTimer()
	for done := 0; done < b.N; done += load.perCommit {
		b.StopTimer()
		page = page[:0]
		for range min(load.perCommit, b.N-done) {
			page = source.appendOrder(page)
		}
		before := cpuTime(b)
		b.StartTimer()
		for i := range page {
			if err := f.apply(&page[i]); err != nil {
				b.Fatal(err)
			}
		}
		_, err = db.Claim(b.Context())
		require.NoError(b, err)
		require.NoError(b, write(b.Context(), &at, chunk{commit: f.cut(), through: events.Position{Major: uint64(done + 1)}}))
		cpu += cpuTime(b) - before
	}
	b.ReportMetric(float64(cpu)/float64(b.N), "cpu-ns/op")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

type orderSource struct {
	orderLoad
	saleIDs  []string
	ordinals [][10]uint32
	unpaid   []domain.ReservationID
}

// appendOrder adds a hold, and the payment that is due.
func (s *orderSource) appendOrder(page []events.Recorded) []events.Recorded {
	sale, segment, now := rand.IntN(s.sales), rand.IntN(len(s.ordinals[0])), time.Now()
	id := domain.ReservationID{Sale: s.saleIDs[sale], Segment: uint8(segment), Ordinal: s.ordinals[sale][segment], Nonce: rand.Uint64()}
	s.ordinals[sale][segment]++
	page = append(page, events.Recorded{Stream: events.SegmentStream(id.Sale, segment), Event: events.New(&pb.StockReserved{
		ReservationId: id.String(), UserId: fmt.Sprintf("%016x", rand.Uint64()), ExpiresAt: timestamppb.New(now.Add(time.Minute)),
		Quantity: int64(max(1, s.lines)), Lines: randomLines(s.lines, 256),
	}, now)})
	if s.paid {
		s.unpaid = append(s.unpaid, id)
	}
	if len(s.unpaid) <= s.paidAfter {
		return page
	}
	id, s.unpaid = s.unpaid[0], s.unpaid[1:]
	reference := fmt.Sprintf("pi_3QxYzA2e%016x", now.UnixNano())
	return append(page, events.Recorded{Stream: events.SegmentStream(id.Sale, int(id.Segment)), Event: events.New(&pb.ReservationConfirmed{
		ReservationId: id.String(), Quantity: 1, Reference: reference,
		Charge: &pb.Charge{Reference: reference, Status: pb.Charge_accepted, Amount: new(int64(17999)), PaidAt: timestamppb.New(now)},
	}, now)})
}
