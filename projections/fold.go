package projections

import (
	"context"
	"time"

	"flashsale/events"
	"flashsale/projections/orders"
	"flashsale/projections/stock"
	"flashsale/projections/tables"
)

// loadTimeout bounds reading a row for every sale.
const loadTimeout = time.Minute

// fold continues one copy of a view from its checkpoint.
type fold struct {
	apply func(*events.Recorded) error
	// mismatch is how apply fails on an event of a sale that the copy lacks.
	mismatch error
	// cut takes what has been applied since the last cut.
	cut func() commit
}

// commit writes some rows and their checkpoint.
type commit func(context.Context, tables.Advance) error

type loader func(context.Context, *tables.DB, tables.Copy) (tables.Checkpoint, fold, error)

func loadOrders(ctx context.Context, db *tables.DB, from tables.Copy) (tables.Checkpoint, fold, error) {
	at, sales, err := db.LoadOrders(ctx, from)
	f := orders.NewFold(sales)
	return at, fold{f.Apply, orders.ErrMismatch, func() commit {
		batch := f.Cut()
		return func(ctx context.Context, a tables.Advance) error { return db.CommitOrders(ctx, a, batch) }
	}}, err
}

func loadStock(ctx context.Context, db *tables.DB, from tables.Copy) (tables.Checkpoint, fold, error) {
	at, rows, err := db.LoadStock(ctx, from)
	tally := stock.NewTally(rows)
	return at, fold{tally.Apply, stock.ErrMismatch, func() commit {
		changed := tally.Cut()
		return func(ctx context.Context, a tables.Advance) error { return db.CommitStock(ctx, a, changed) }
	}}, err
}
