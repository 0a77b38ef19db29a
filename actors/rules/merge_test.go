package rules

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func TestAQueueFindsTheSlotThatAScanFinds(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var q queue
		var wants []uint32
		for range 150 {
			if quantity := 1 + random.Uint32N(9); len(wants) == 0 || random.IntN(3) > 0 {
				require.Equal(t, len(wants), q.push(0, quantity))
				wants = append(wants, quantity)
			} else {
				slot := random.IntN(len(wants))
				wants[slot] = vacant
				q.set(slot, vacant)
			}
			from, units := random.IntN(len(wants)+1), []int64{0, 1, 2, 5, 1 << 40}[random.IntN(5)]
			skipped := slices.IndexFunc(wants[from:], func(want uint32) bool { return want != vacant && int64(want) <= units })
			if slot, found := q.next(from, units); found != (skipped >= 0) || found && slot != from+skipped {
				t.Fatalf("seed %d: next(%d, %d) of %v is %d, %t", seed, from, units, wants, slot, found)
			}
		}
	}
}

// listed is an entry as a plain list has it.
type listed struct {
	segment, ordinal, quantity int64
	rank                       []byte
}

// drawnLine is the segments of a sale without stock, and all their entries in order.
type drawnLine struct {
	tb       testing.TB
	segments []*Segment
	places   []listed
}

func newDrawnLine(tb testing.TB, segments int) *drawnLine {
	l := &drawnLine{tb: tb}
	terms := &pb.Terms{
		Version: 1, Segments: int32(segments), HoldSeconds: 60, WaitingList: true, HasLine: true, HasDraw: true,
		DrawOpensAt: timestamp(0), StartsAt: timestamp(noon.UnixMicro()),
	}
	for number := range segments {
		l.segments = append(l.segments, NewSegment("s", number, terms))
	}
	return l
}

func (l *drawnLine) apply(segment int, payload events.Payload, now time.Time) {
	if err := l.segments[segment].Evolve(events.Stamp(payload, now, 0, 0)); err != nil {
		l.tb.Fatal(err)
	}
}

func (l *drawnLine) join(segment int, user string, quantity int64, now time.Time) (id string) {
	decision, _ := l.segments[segment].DecideEntry(&pb.Purchase{UserId: user, Quantity: quantity, Wait: true, Confirm: true}, now, 0)
	l.apply(segment, decision.Event, now)
	return decision.Outcome.GetReservation().GetId()
}

func (l *drawnLine) draw(seed []byte) {
	terms := proto.CloneOf(l.segments[0].Terms())
	terms.Version, terms.Seed = 2, seed
	for segment := range l.segments {
		l.apply(segment, &pb.TermsAdopted{Terms: terms}, noon)
	}
}

// round serves whoever the merge chooses.
func (l *drawnLine) round(found, available int64) Share {
	var fronts []SegmentFront
	for number, s := range l.segments {
		for _, front := range s.Fronts(domain.Cart{{Count: available}}) {
			fronts = append(fronts, SegmentFront{number, front})
		}
	}
	share := MergeFronts(fronts, found, available)
	for _, turn := range share.Turns {
		l.apply(turn.Segment, &pb.LineStockReceived{Quantity: turn.GetQuantity()}, noon)
		l.apply(turn.Segment, l.segments[turn.Segment].DecideServe(turn.GetOrdinal(), noon), noon)
	}
	return share
}

// randomLine has buyers who enter twice, equal times, entries that have left, and often most of them in one segment.
func randomLine(t *testing.T, random *rand.Rand) *drawnLine {
	l, seed := newDrawnLine(t, 1+random.IntN(6)), fmt.Appendf(nil, "%032d", random.Uint64())
	inDraw, later, largest, lopsided := random.IntN(90), random.IntN(60), 1+random.Int64N(5), random.IntN(2) == 0
	now := noon.Add(-time.Minute)
	for i := range inDraw + later {
		if i == inDraw {
			l.draw(seed)
			now = noon
		}
		now = now.Add(time.Duration(random.IntN(2)) * time.Microsecond)
		segment, user := random.IntN(len(l.segments)), fmt.Sprint(random.IntN(100))
		if lopsided && random.IntN(8) > 0 {
			segment = 0
		}
		hash := sha256.Sum256(slices.Concat(seed, []byte(user)))
		p := listed{int64(segment), int64(l.segments[segment].book.count), 1 + random.Int64N(largest), append([]byte("draw"), hash[:]...)}
		if i >= inDraw {
			p.rank = fmt.Append(nil, "later", now.UnixMicro())
		}
		if id := l.join(segment, user, p.quantity, now); random.IntN(8) == 0 {
			take(t, l.segments[segment], now, &pb.Step{ReservationId: id, Action: pb.Step_cancel})
		} else {
			l.places = append(l.places, p)
		}
	}
	if later == 0 {
		l.draw(seed)
	}
	slices.SortFunc(l.places, func(a, b listed) int {
		return cmp.Or(bytes.Compare(a.rank, b.rank), cmp.Compare(a.segment, b.segment), cmp.Compare(a.ordinal, b.ordinal))
	})
	return l
}

func TestRoundsServeWhomAWalkOfTheWholeLineServes(t *testing.T) {
	var repeated int
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		l, units := randomLine(t, random), random.Int64N(1+[]int64{6, 100}[random.IntN(2)])
		var want, got [][2]int64
		left := units
		for _, p := range l.places {
			if p.quantity <= left {
				want, left = append(want, [2]int64{p.segment, p.ordinal}), left-p.quantity
			}
		}
		// Some of the units may have reached the pool during the first round.
		available := min(units, random.Int64N(1+3*units))
		for settled := false; !settled; available = units {
			share := l.round(units, available)
			require.LessOrEqual(t, share.Taken, available, "seed %d", seed)
			require.LessOrEqual(t, share.Due, units-left, "seed %d: an outsider would be refused units that the line leaves", seed)
			if !share.Settled && available == units {
				require.NotEmpty(t, share.Turns, "seed %d: a round gets nowhere", seed)
				repeated++
			}
			for _, turn := range share.Turns {
				got = append(got, [2]int64{int64(turn.Segment), turn.GetOrdinal()})
			}
			units, settled = units-share.Taken, share.Settled
		}
		require.Equal(t, want, got, "seed %d", seed)
	}
	require.Positive(t, repeated, "no front was cut off where it mattered")
}

// Half of the line wants two units, and so is passed over. Whoever is served joins again, which keeps its length.
func BenchmarkServingOneFreedUnit(b *testing.B) {
	for _, entries := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint(entries, " entries"), func(b *testing.B) {
			l := newDrawnLine(b, 8)
			for i := range entries {
				l.join(i%8, fmt.Sprint(i), int64(1+i/8%2), noon.Add(-time.Minute))
			}
			l.draw(make([]byte, domain.SeedBytes))
			for b.Loop() {
				l.join(l.round(1, 1).Turns[0].Segment, "again", 1, noon)
			}
		})
	}
}
