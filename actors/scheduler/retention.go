package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"flashsale/events"
	"flashsale/internal/domain"
	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
)

// EndedSales is the view in which Retention finds its sales.
type EndedSales interface {
	// Projecting reports whether this node writes the views, which one node does at a time.
	Projecting() bool
	EndedBefore(ctx context.Context, before time.Time, cursor string, limit int) (sales []domain.EndedSale, next string, err error)
}

// Retention purges each sale some time after its end. Only the node that writes the views does so.
type Retention struct {
	After  time.Duration
	Log    events.Store
	Views  EndedSales
	Purge  func(sale string) error
	Logger *slog.Logger

	// wall reads the wall clock. It is time.Now, but in a test of a wrong clock.
	wall  func() time.Time
	clock *cautiousClock
	// putOff has the end of each sale that the last pass did not purge, whatever the view says.
	putOff map[string]ending
}

// Run returns once ctx has ended.
func (r *Retention) Run(ctx context.Context) {
	const shortest, longest = 250 * time.Millisecond, time.Minute
	if r.wall == nil {
		r.wall = time.Now
	}
	r.clock = newCautiousClock(r.wall)
	complain := rate.Sometimes{Interval: time.Hour}
	wait.Every(ctx, min(max(r.After/10, shortest), longest), func() {
		if err := r.purgeOldSales(ctx); err != nil && ctx.Err() == nil {
			complain.Do(func() { r.Logger.Warn("--retain cannot purge every sale that is due; it keeps trying", "error", err) })
		}
	})
}

// purgeOldSales returns the first failure, and goes on to the other sales.
func (r *Retention) purgeOldSales(ctx context.Context) (failure error) {
	const page = 256
	before := r.clock.now().Add(-r.After)
	if !r.clock.proven() && r.clock.uptime() < r.After {
		return nil
	}
	known := r.putOff
	r.putOff = map[string]ending{}
	for cursor, more := "", true; more && r.Views.Projecting(); more = cursor != "" {
		sales, next, err := r.Views.EndedBefore(ctx, before, cursor, page)
		if err != nil {
			return err
		}
		for _, sale := range sales {
			last, read := known[sale.ID]
			if read && !r.due(last, before) {
				r.putOff[sale.ID] = last
				continue
			}
			err := r.purgeIfEndedBefore(ctx, sale, last, before)
			switch refusal, _ := errors.AsType[*pb.Refusal](err); {
			case ctx.Err() != nil:
				return err
			case refusal.GetCode() != pb.Refusal_sale_in_use && refusal.GetCode() != pb.Refusal_gone && failure == nil:
				failure = err
			}
		}
		cursor = next
	}
	return failure
}

// purgeIfEndedBefore asks the log, since the view may not show yet that the sale's end was moved. last is what
// an earlier pass read, or zero.
func (r *Retention) purgeIfEndedBefore(ctx context.Context, sale domain.EndedSale, last ending, before time.Time) error {
	end, err := readEnd(ctx, r.Log, sale.ID, r.wall())
	if err != nil || end.at.IsZero() {
		return err
	}
	end.knownSince = r.clock.uptime()
	if end.at.Equal(last.at) && end.byCommand == last.byCommand {
		end.knownSince = last.knownSince
	}
	// A sale that is due is noted too, since its purge may be refused.
	r.putOff[sale.ID] = end
	if !r.due(end, before) {
		return nil
	}
	if sale.ChargesToReturn > 0 { // A purge would take them off the only list of what the shop owes.
		return fmt.Errorf("the sale %[1]s has charges to return: see flashsale payments --sale %[1]s --status to_return", sale.ID)
	}
	if err = r.Purge(sale.ID); err == nil {
		delete(r.putOff, sale.ID)
		r.Logger.Info("purged a sale for --retain", "sale", sale.ID)
	}
	return err
}

// due does not take the word of a clock that may have been wrong since the node started. On such a clock an open sale
// can seem to have ended, so only a command's end counts, and the time since then is measured by the node's uptime.
func (r *Retention) due(end ending, before time.Time) bool {
	return !end.at.After(before) && (r.clock.proven() || end.byCommand && r.clock.uptime()-end.knownSince >= r.After)
}

// ending is when a sale stopped selling or will. It is zero for a sale without an end.
type ending struct {
	at        time.Time
	byCommand bool
	// knownSince is the node's uptime when it first read this end.
	knownSince time.Duration
}

// readEnd counts an end that was in the past when it was set from then: the sale may have sold until that moment, and a
// mistyped year must not purge it. Nor must a clock that was behind, so no event counts as older than one before it.
func readEnd(ctx context.Context, log events.Store, id string, now time.Time) (end ending, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// latest leaves out the times that are yet to come, which are those of a clock that was ahead.
	var latest time.Time
	for page, err := range log.ReadStream(ctx, events.SaleStream(id), 0) {
		if err != nil {
			return ending{}, err
		}
		for i := range page {
			at := later(page[i].Time, latest)
			if !at.After(now) {
				latest = at
			}
			switch terms := domain.EffectOf(page[i].Payload).Terms; {
			case terms == nil:
			case terms.GetEndsAt() == nil:
				end = ending{}
			default:
				if end.at.IsZero() || end.at.After(at) {
					end.at = at
				}
				end = ending{at: later(end.at, terms.GetEndsAt().AsTime()), byCommand: terms.GetEnded()}
			}
		}
	}
	return end, nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
