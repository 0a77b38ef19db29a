package ranks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const saleID, segments = "drop", 4

var seed = bytes.Repeat([]byte{7}, domain.SeedBytes)

// model is a sale's log, and a plain list of its entries. It is also the store that a view loads from.
type model struct {
	random   *rand.Rand
	waiting  []*pb.LineJoined
	ordinals [segments]uint32
	clocks   [segments]int64
	seed     []byte
	view     *View

	mu  sync.Mutex
	log []events.Recorded
	// obstacle is called before each read of a stream, and may fail it.
	obstacle func(context.Context) error
}

func newModel(number uint64) *model {
	m := &model{random: rand.New(rand.NewPCG(number, 1)), obstacle: context.Context.Err}
	m.restart(context.Background())
	return m
}

func (m *model) ReadStream(ctx context.Context, stream events.Stream, _ events.Revision) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		if err := m.obstacle(ctx); err != nil {
			yield(nil, err)
			return
		}
		m.mu.Lock()
		page := slices.DeleteFunc(slices.Clone(m.log), func(e events.Recorded) bool { return e.Stream != stream })
		m.mu.Unlock()
		if len(page) > 0 {
			yield(page, nil)
		}
	}
}

func (m *model) restart(ctx context.Context) {
	m.view = New(m, slog.New(slog.DiscardHandler), func(string) []byte { return m.seed })
	m.view.Resume(ctx, &pb.Stock{
		Sale: &pb.Sale{Id: saleID, Terms: &pb.Terms{Seed: m.seed}}, Waiting: int64(len(m.waiting)), Segments: make([]*pb.SegmentStock, segments),
	}, events.Position{Major: uint64(len(m.log))})
}

func (m *model) record(stream events.Stream, payload events.Payload) {
	e := events.Recorded{Event: events.Event{Payload: payload}, Stream: stream, Position: events.Position{Major: uint64(len(m.log) + 1)}}
	m.mu.Lock()
	m.log = append(m.log, e)
	m.mu.Unlock()
	m.view.Apply(&e)
}

// join makes ties, of buyers and of times, and leaves gaps among the ordinals.
func (m *model) join(draw bool) {
	segment := m.random.IntN(segments)
	m.ordinals[segment] += 1 + uint32(m.random.IntN(2)*m.random.IntN(2)*m.random.IntN(9))
	m.clocks[segment] += m.random.Int64N(int64(2 + segment))
	joined := &pb.LineJoined{
		ReservationId: domain.ReservationID{Sale: saleID, Segment: uint8(segment), Ordinal: m.ordinals[segment]}.String(),
		UserId:        fmt.Sprint("büyer", m.random.IntN(3000)), Draw: draw, QueuedAt: timestamppb.New(time.UnixMicro(m.clocks[segment])),
		Lines: []*pb.Line{{Item: fmt.Sprint("size", m.random.IntN(2)*m.random.IntN(3)), Quantity: 1}},
	}
	if draw && m.random.IntN(2) == 0 {
		joined.Weight = new(2 + m.random.Int32N(15))
	}
	m.waiting = append(m.waiting, joined)
	m.record(events.SegmentStream(saleID, segment), joined)
}

func (m *model) leave(i int) (id string) {
	id = m.waiting[i].GetReservationId()
	m.waiting = slices.Delete(m.waiting, i, i+1)
	parsed, _ := domain.ParseReservationID(id)
	ways := []events.Payload{&pb.LineLeft{ReservationId: id}, &pb.StockReserved{ReservationId: id, Source: pb.Source_line}}
	m.record(events.SegmentStream(saleID, int(parsed.Segment)), ways[m.random.IntN(2)])
	return id
}

func (m *model) draw() {
	m.seed = seed
	m.record(events.SaleStream(saleID), &pb.SaleDrawn{Seed: seed})
}

// check leaves the list in the order of the waiting list.
func (m *model) check(t *testing.T) {
	t.Helper()
	m.view.Wait()
	ranks := map[*pb.LineJoined]string{}
	for _, e := range m.waiting {
		ranks[e] = fmt.Sprintf("queued %020d", e.GetQueuedAt().AsTime().UnixMicro())
		if e.GetDraw() {
			ranks[e] = fmt.Sprintf("drawn %x", domain.DrawHash(seed, e.GetUserId(), e.GetWeight()))
		}
	}
	slices.SortFunc(m.waiting, func(a, b *pb.LineJoined) int {
		return cmp.Or(cmp.Compare(ranks[a], ranks[b]), cmp.Compare(a.GetReservationId(), b.GetReservationId()))
	})
	undrawn := m.seed == nil && slices.ContainsFunc(m.waiting, (*pb.LineJoined).GetDraw)
	counts := map[string]int64{}
	for _, e := range m.waiting {
		item := e.GetLines()[0].GetItem()
		if ahead, known := m.view.Ahead(saleID, e.GetReservationId()); known == undrawn || known && ahead != counts[item] {
			require.Failf(t, "a wrong place", "%v has %d ahead, not %d; known %t, undrawn %t", e, counts[item], ahead, known, undrawn)
		}
		counts[item]++
	}
}

func TestRanksAreThoseOfASortedList(t *testing.T) {
	t.Parallel()
	// The largest make trees of three levels.
	for number, size := range []int{3, 3, 3, 10, 10, 10, 100, 100, 500, 500, 3000, 3000} {
		t.Run(fmt.Sprint(number), func(t *testing.T) {
			m := newModel(uint64(number))
			drawn := m.random.IntN(5)
			for round, joinsInTen := range []int{9, 9, 9, 9, 5, 1, 1, 8, 0, 0, 0, 7} {
				if m.random.IntN(3) == 0 {
					m.restart(t.Context())
				}
				if round == drawn {
					m.draw()
				}
				for range size {
					if len(m.waiting) == 0 || m.random.IntN(10) < joinsInTen {
						m.join(m.random.IntN(10) < 9-round)
						continue
					}
					// Every other round serves from the front.
					_, known := m.view.Ahead(saleID, m.leave(round%2*m.random.IntN(len(m.waiting))))
					require.False(t, known)
				}
				m.check(t)
			}
			for len(m.waiting) > 0 {
				m.leave(0)
			}
			require.Nil(t, m.view.find(saleID), "an empty waiting list is dropped")
			m.view.Wait()
		})
	}
}

func TestALoadHoldsNothingUpAndIsRetried(t *testing.T) {
	t.Parallel()
	m := newModel(1)
	for range 100 {
		m.join(true)
	}
	answers := make(chan error)
	m.obstacle = func(context.Context) error { return <-answers }
	m.restart(t.Context())
	answers <- nil
	answers <- errors.New("the connection broke")
	m.draw()
	m.join(false)
	m.leave(0)
	_, known := m.view.Ahead(saleID, m.waiting[0].GetReservationId())
	require.False(t, known)
	close(answers)
	m.check(t)
}

func TestAWaitingListThatLostEventsHasNoRanks(t *testing.T) {
	t.Parallel()
	m := newModel(1)
	m.join(false)
	m.obstacle = func(context.Context) error { return events.ErrEventsLost }
	m.restart(t.Context())
	m.view.Wait()
	m.join(false)
	_, known := m.view.Ahead(saleID, m.waiting[1].GetReservationId())
	require.False(t, known)
	require.Empty(t, m.view.find(saleID).backlog)
}

func TestALineThatEmptiesIsNoLongerLoaded(t *testing.T) {
	t.Parallel()
	m := newModel(1)
	m.join(false)
	m.obstacle = func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	m.restart(t.Context())
	m.leave(0)
	m.join(false)
	m.check(t)
}
