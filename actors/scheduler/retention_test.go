package scheduler

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/events/follow"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const day, year = 24 * time.Hour, 365 * 24 * time.Hour

// retained is Retention over the one sale s, on a wall clock that can be set ahead.
type retained struct {
	end    time.Time
	ahead  atomic.Int64
	purged atomic.Bool
}

func (*retained) Projecting() bool { return true }

func (r *retained) EndedBefore(_ context.Context, before time.Time, _ string, _ int) (sales []domain.EndedSale, next string, err error) {
	if r.end.Before(before) && !r.purged.Load() {
		sales = []domain.EndedSale{{ID: "s"}}
	}
	return sales, "", nil
}

func (r *retained) start(s *site, after time.Duration) {
	retention := &Retention{
		After: after, Log: s, Views: r, Logger: slog.New(slog.DiscardHandler),
		Purge: func(string) error { r.purged.Store(true); return nil },
		wall:  func() time.Time { return time.Now().Add(time.Duration(r.ahead.Load())) },
	}
	s.t.Cleanup(follow.Spawn(s.t.Context(), retention.Run))
}

func (r *retained) terms() *pb.Terms { return &pb.Terms{EndsAt: timestamppb.New(r.end)} }

func TestAClockThatIsAheadForUnderAnHourPurgesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		retain time.Duration
		// The clock is a year ahead from this long after the node's start.
		from time.Duration
	}{
		"while the node runs":                   {90 * day, 2*time.Hour + time.Second},
		"as the node starts":                    {90 * day, 0},
		"while it runs, with a short retention": {time.Minute, 2*time.Hour + time.Second},
		"as it starts, with a short retention":  {time.Minute, 0},
		"soon after it starts":                  {90 * day, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(t *testing.T, s *site) {
				r := &retained{end: time.Now().Add(7 * day)}
				s.append(events.SaleStream("s"), &pb.SaleCreated{Terms: r.terms()})
				if c.from == 0 {
					r.ahead.Store(int64(year))
				}
				r.start(s, c.retain)
				time.Sleep(c.from)
				for range 2 {
					r.ahead.Store(int64(year))
					time.Sleep(time.Hour - time.Second)
					r.ahead.Store(0)
					time.Sleep(5 * time.Minute)
					require.False(t, r.purged.Load())
				}
				r.ahead.Store(int64(year))
				time.Sleep(time.Hour + 3*time.Minute)
				require.True(t, r.purged.Load(), "a clock that stays ahead is believed")
			})
		})
	}
}

func TestARightClockPurgesOnTime(t *testing.T) {
	for _, retain := range []time.Duration{time.Second, 2 * time.Hour} {
		onSite(t, func(t *testing.T, s *site) {
			r := &retained{end: time.Now().Add(longestClockFault)}
			r.start(s, retain)
			s.append(events.SaleStream("s"), &pb.SaleCreated{Terms: r.terms()})
			time.Sleep(longestClockFault + retain - time.Millisecond)
			require.False(t, r.purged.Load())
			time.Sleep(min(retain/2, 2*time.Minute))
			require.True(t, r.purged.Load())
		})
	}
}

func TestASaleThatASlowClockEndedIsKeptFromItsLastEventBefore(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		r := &retained{end: time.Now().Add(-year)}
		s.append(events.SaleStream("s"), &pb.SaleCreated{Terms: new(pb.Terms)})
		s.appendAt(events.SaleStream("s"), time.Now().Add(year), &pb.StockAdjusted{Delta: 1})
		s.appendAt(events.SaleStream("s"), r.end, &pb.SaleTermsChanged{Terms: r.terms()})
		r.start(s, day)
		time.Sleep(day - time.Minute)
		require.False(t, r.purged.Load())
		time.Sleep(3 * time.Minute)
		require.True(t, r.purged.Load())
	})
}

func TestAShortRetentionPurgesNoOpenSaleOnAClockThatIsAheadFromTheStart(t *testing.T) {
	for name, write := range map[string]func(*site, *pb.Terms){
		"created on a right clock": func(s *site, terms *pb.Terms) { s.append(events.SaleStream("s"), &pb.SaleCreated{Terms: terms}) },
		"created on the wrong clock": func(s *site, terms *pb.Terms) {
			s.appendAt(events.SaleStream("s"), time.Now().Add(year), &pb.SaleCreated{Terms: terms})
		},
		"changed on the wrong clock": func(s *site, terms *pb.Terms) {
			s.append(events.SaleStream("s"), &pb.SaleCreated{Terms: terms})
			s.appendAt(events.SaleStream("s"), time.Now().Add(year), &pb.SaleTermsChanged{Terms: terms})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(t *testing.T, s *site) {
				r := &retained{end: time.Now().Add(50 * time.Minute)}
				r.ahead.Store(int64(year))
				r.start(s, time.Minute)
				time.Sleep(30 * time.Minute)
				write(s, r.terms())
				time.Sleep(20 * time.Minute)
				require.False(t, r.purged.Load())
			})
		})
	}
}

func TestASaleThatACommandEndedIsKeptForItsTimeInANodesFirstHour(t *testing.T) {
	onSite(t, func(t *testing.T, s *site) {
		const retain = 10 * time.Minute
		r := &retained{end: time.Now().Add(20 * time.Minute)}
		r.ahead.Store(int64(year))
		r.start(s, retain)
		time.Sleep(time.Until(r.end))
		terms := r.terms()
		terms.Ended = true
		s.append(events.SaleStream("s"), &pb.SaleCreated{Terms: new(pb.Terms)}, &pb.SaleTermsChanged{Terms: terms})
		time.Sleep(retain - time.Second)
		require.False(t, r.purged.Load())
		time.Sleep(3 * time.Minute)
		require.True(t, r.purged.Load())
	})
}

func TestAnEndInThePastCountsFromWhenItWasSet(t *testing.T) {
	for _, atCreation := range []bool{true, false} {
		onSite(t, func(t *testing.T, s *site) {
			r := &retained{end: time.Now().Add(-year)}
			r.start(s, time.Minute)
			if !atCreation {
				s.append(events.SaleStream("s"), &pb.SaleCreated{Terms: new(pb.Terms)})
			}
			time.Sleep(2 * longestClockFault)
			if atCreation {
				s.append(events.SaleStream("s"), &pb.SaleCreated{Terms: r.terms()})
			} else {
				s.append(events.SaleStream("s"), &pb.SaleTermsChanged{Terms: r.terms()})
			}
			time.Sleep(time.Minute - time.Millisecond)
			require.False(t, r.purged.Load())
			time.Sleep(10 * time.Second)
			require.True(t, r.purged.Load())
		})
	}
}
