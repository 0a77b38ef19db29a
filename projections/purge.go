package projections

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/events/follow"
	"flashsale/internal/domain"
	"flashsale/internal/wait"
	"flashsale/projections/tables"
)

// eraseRest is how many times as long as a step of erasing took, the database is then left to other sales.
const eraseRest = 9

// Passed reports whether both stored views, and any rebuild of them, are known to be at or after a position.
func (v *Views) Passed(ctx context.Context, position events.Position) bool {
	all, err := v.latestCheckpoints(ctx)
	behind := func(c tables.Checkpoint) bool { return c.Disowned || c.Position.Compare(position) < 0 }
	return err == nil && v.foreignSince.Load() == nil && !slices.ContainsFunc(all, behind)
}

// Projecting reports whether this node writes the views. One does at a time, but for a moment at a takeover.
func (v *Views) Projecting() bool { return v.projecting.Load() }

// EndedBefore lists the sales that are not purged and whose end is before a time, roughly the earliest first. A page may
// be short or empty before the last, whose next is empty.
func (v *Views) EndedBefore(ctx context.Context, t time.Time, cursor string, limit int) (sales []domain.EndedSale, next string, err error) {
	const list = "ended"
	after, limit, err := parsePage(list, cursor, limit)
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*queryTimeout)
	defer cancel()
	// An end that has been put off must count, however far the table is behind.
	if err := v.memory.Refresh(ctx); err != nil {
		return nil, "", err
	}
	var from tables.Ending
	if cursor != "" {
		from = tables.Ending{SaleID: after.sale, At: time.Unix(after.number-secondsBefore1970, 0)}
	}
	at, endings, err := v.db.Endings(ctx, t, from, limit)
	if err != nil {
		return nil, "", fmt.Errorf("read the stock view: %w", err)
	} else if at.Disowned || v.foreignSince.Load() != nil {
		return nil, "", errNotBuilt
	}
	for _, e := range endings {
		ended := e.At.Before(t)
		if stock, purged := v.memory.Peek(e.SaleID); stock != nil || purged {
			end := stock.GetSale().GetTerms().GetEndsAt()
			ended = end != nil && end.AsTime().Before(t)
			e.ChargesToReturn = stock.GetChargesToReturn()
		}
		if ended {
			sales = append(sales, domain.EndedSale{ID: e.SaleID, ChargesToReturn: e.ChargesToReturn})
		}
	}
	if len(endings) == limit {
		last := endings[limit-1]
		next = place{last.At.Unix() + secondsBefore1970, last.SaleID}.cursor(list)
	}
	return sales, next, nil
}

// secondsBefore1970 keeps the number in a cursor above 0, from the year 1 on.
const secondsBefore1970 = 1 << 36

// erase deletes the orders of purged sales from one copy, in steps.
func (v *Views) erase(ctx context.Context, in tables.Copy) {
	eraser := v.db.NewEraser(in)
	health := follow.NewHealth(v.logger.With("copy", string(in)),
		"the orders of a purged sale cannot be deleted, which will be retried", "the orders of purged sales are being deleted again")
	for pause := tick; wait.For(ctx, pause); {
		began := time.Now()
		bounded, cancel := context.WithTimeout(ctx, loadTimeout)
		worked, err := eraser.Step(bounded)
		cancel()
		if pause = idleCheck; worked && err == nil {
			pause = min(eraseRest*time.Since(began), idleCheck)
		}
		// A swap is no failure, and watch already logs an outage or damage.
		if ctx.Err() == nil && !errors.Is(err, tables.ErrMoved) && !errors.Is(err, tables.ErrDamaged) && v.dbFailure.Err() == nil {
			health.Report(err)
		}
	}
}
