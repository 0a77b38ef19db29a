package projections

import (
	"context"
	"errors"
	"fmt"
	"time"

	"flashsale/internal/domain"
	"flashsale/internal/wait"
	"flashsale/projections/orders"
	"flashsale/projections/tables"
	pb "flashsale/proto/flashsale/v1"
)

var errNotBuilt = pb.Refuse(pb.Refusal_busy, "the views are being built from the event log")

// Orders lists rows of the order table in the order of their keys, or in the reverse.
func (v *Views) Orders(ctx context.Context, query *pb.OrderQuery) (*pb.OrderPage, error) {
	list := fmt.Sprintf("orders %q %q %d", query.GetSaleId(), query.GetUserId(), query.GetStatus())
	if query.GetId() != "" || query.GetReference() != "" || query.GetItem() != "" {
		list += fmt.Sprintf(" %q %q %q", query.GetId(), query.GetReference(), query.GetItem())
	}
	if query.GetNewestFirst() {
		list += " newest"
	}
	after, limit, err := parsePage(list, query.GetCursor(), int(query.GetLimit()))
	if err != nil {
		return nil, err
	}
	var page *pb.OrderPage
	err = v.readOrderTable(ctx, query.GetSaleId(), func(ctx context.Context) (tables.Checkpoint, error) {
		page = &pb.OrderPage{}
		var last orders.Key
		search := tables.OrderSearch{Query: query, After: orders.Key(after.number), AfterSale: after.sale, Limit: limit + 1, Purged: v.purged}
		return v.db.SearchOrders(ctx, search, func(key orders.Key, order *pb.Reservation) {
			if len(page.Orders) == limit {
				page.NextCursor = place{int64(last), page.Orders[limit-1].GetSaleId()}.cursor(list)
				return
			}
			page.Orders, last = append(page.Orders, order), key
		})
	})
	if err != nil {
		return nil, err
	}
	return page, nil
}

// tableRead returns the checkpoint at which it has read.
type tableRead func(context.Context) (tables.Checkpoint, error)

// readOrderTable repeats a read for as long as it waits for the table to be built. saleID may be empty.
func (v *Views) readOrderTable(ctx context.Context, saleID string, read tableRead) error {
	// Memory hears of a purge long before a table that gives way to a peak. Orders are served without it, too.
	brief, cancel := context.WithTimeout(ctx, tick)
	defer cancel()
	_ = v.memory.Refresh(brief)
	if v.purged(saleID) {
		return domain.ErrGone
	}
	// Building a small table takes a moment, which is worth waiting for.
	const timeout, poll = 2 * time.Second, 50 * time.Millisecond
	for began := time.Now(); ; {
		err := v.tryOrderTable(ctx, read)
		if !errors.Is(err, errNotBuilt) || time.Since(began) > timeout || !wait.For(ctx, poll) {
			return err
		}
	}
}

func (v *Views) purged(saleID string) bool {
	_, purged := v.memory.Peek(saleID)
	return purged
}

func (v *Views) tryOrderTable(ctx context.Context, read tableRead) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if v.foreignSince.Load() != nil {
		return errNotBuilt
	}
	at, err := read(ctx)
	switch refusal, refused := errors.AsType[*pb.Refusal](err); {
	case refused:
		return refusal
	case err != nil:
		return fmt.Errorf("read the order table: %w", err)
	case at.Disowned:
		return errNotBuilt
	default:
		return nil
	}
}
