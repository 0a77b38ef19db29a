package tables

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/projections/orders"
	pb "flashsale/proto/flashsale/v1"
)

// orderModel makes random holds in two sales, confirms or expires them, and knows the status of each.
type orderModel struct {
	fold     *orders.Fold
	random   *rand.Rand
	ordinals map[events.Stream]uint32
	held     []domain.ReservationID
	statuses map[string]pb.Reservation_Status
}

func (m *orderModel) apply(t *testing.T, stream events.Stream, payload domain.Payload) {
	require.NoError(t, m.fold.Apply(&events.Recorded{Stream: stream, Event: events.New(payload, time.Now())}))
}

func (m *orderModel) hold(t *testing.T) {
	stream := events.SegmentStream([]string{"a", "b"}[m.random.IntN(2)], []int{0, 1, 255}[m.random.IntN(3)])
	id := domain.ReservationID{Sale: stream.Sale, Segment: uint8(stream.Segment), Ordinal: m.ordinals[stream], Nonce: m.random.Uint64()}
	m.ordinals[stream]++
	m.held, m.statuses[id.String()] = append(m.held, id), pb.Reservation_held
	m.apply(t, stream, &pb.StockReserved{ReservationId: id.String(), UserId: fmt.Sprint("buyer", len(m.statuses)), Quantity: 1})
}

func (m *orderModel) end(t *testing.T) {
	i := m.random.IntN(len(m.held))
	id, stream := m.held[i].String(), events.SegmentStream(m.held[i].Sale, int(m.held[i].Segment))
	m.held = slices.Delete(m.held, i, i+1)
	if m.random.IntN(20) > 0 {
		m.statuses[id] = pb.Reservation_confirmed
		m.apply(t, stream, &pb.ReservationConfirmed{ReservationId: id, Quantity: 1})
	} else {
		m.statuses[id] = pb.Reservation_expired
		m.apply(t, stream, &pb.ReservationReleased{ReservationId: id, Quantity: 1, Reason: pb.ReservationReleased_expired})
	}
}

// statusesByPage asks for each status of each sale, in pages that end within blocks.
func statusesByPage(t *testing.T, db *DB) map[string]pb.Reservation_Status {
	found := map[string]pb.Reservation_Status{}
	for _, sale := range []string{"a", "b"} {
		for status := range maps.Values(pb.Reservation_Status_value) {
			search := OrderSearch{Query: &pb.OrderQuery{SaleId: sale, Status: pb.Reservation_Status(status)}, Limit: 37}
			for before := -1; status != 0 && before < len(found); {
				before = len(found)
				_, err := db.SearchOrders(t.Context(), search, func(key orders.Key, r *pb.Reservation) {
					require.Greater(t, key, search.After)
					require.Equal(t, sale, r.GetSaleId())
					search.After, found[r.GetId()] = key, search.Query.GetStatus()
				})
				require.NoError(t, err)
			}
		}
	}
	return found
}

func TestTheIndexOfStatusesListsJustTheBlocksThatHaveOne(t *testing.T) {
	db := openOn(t, t.TempDir(), "")
	require.NoError(t, db.AdoptEmpty(t.Context(), Orders))
	m := &orderModel{
		fold: orders.NewFold(nil), random: rand.New(rand.NewPCG(1, 2)),
		ordinals: map[events.Stream]uint32{}, statuses: map[string]pb.Reservation_Status{},
	}
	commit := func() {
		at, _, err := db.ResumeOrders(t.Context(), Live)
		require.NoError(t, err)
		require.NoError(t, db.CommitOrders(t.Context(), Advance{From: at, Through: events.Position{Major: at.Position.Major + 1}}, m.fold.Cut()))
	}
	requireExact := func() {
		const occurring, listed = `SELECT status, key >> 11 FROM orders`, `SELECT status, block FROM order_statuses`
		require.Zero(t, count(t, db.readers, `SELECT count(*) FROM (`+occurring+` EXCEPT `+listed+`)`))
		require.Zero(t, count(t, db.readers, `SELECT count(*) FROM (`+listed+` EXCEPT `+occurring+`)`))
	}
	m.apply(t, events.SaleStream("a"), &pb.SaleCreated{})
	m.apply(t, events.SaleStream("b"), &pb.SaleCreated{})
	for _, step := range []struct{ holds, ends int }{{1, 0}, {700, 300}, {300, 690}, {0, 1}, {0, 10}} {
		for range step.holds {
			m.hold(t)
		}
		for range step.ends {
			m.end(t)
		}
		commit()
		require.Equal(t, m.statuses, statusesByPage(t, db))
		requireExact()
	}

	m.apply(t, events.SaleStream("b"), &pb.SalePurged{})
	commit()
	for eraser, worked := db.NewEraser(Live), true; worked; {
		var err error
		worked, err = eraser.Step(t.Context())
		require.NoError(t, err)
	}
	require.EqualValues(t, 1, count(t, db.readers, `SELECT count(DISTINCT key >> 40) FROM orders`))
	requireExact()
}
