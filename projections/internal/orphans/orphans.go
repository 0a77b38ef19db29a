// Package orphans tells a view that has lost a sale from a log that has lost the sale's creation.
package orphans

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

const readTimeout, retryPause = 4 * time.Second, 250 * time.Millisecond

// remembered bounds the streams that are passed over without asking the log again.
const remembered = 4096

// Skip lets a fold pass over an event of a sale, or of a segment, that the log never creates or has purged: no rebuild
// would make that fit. The fold must fail on it with mismatch and stay as it was. Where the log does create it, the
// view is damaged, and the error is returned.
func Skip(ctx context.Context, log events.Store, logger *slog.Logger, mismatch error,
	apply func(*events.Recorded) error,
) func(*events.Recorded) error {
	orphaned := map[events.Stream]bool{}
	return func(e *events.Recorded) error {
		misfit := apply(e)
		if !errors.Is(misfit, mismatch) {
			return misfit
		}
		if orphaned[e.Stream] {
			return nil
		}
		first, err := firstOfSale(ctx, log, e.Stream.Sale)
		if err != nil {
			return err
		}
		if len(orphaned) >= remembered {
			clear(orphaned)
		}
		if _, purged := events.PurgeOf(&first); purged {
			orphaned[e.Stream] = true
			return nil
		}
		created, _ := first.Payload.(*pb.SaleCreated)
		if first.Revision == 0 && e.Stream.Segment < int(created.GetTerms().GetSegments()) && first.Position.Compare(e.Position) < 0 {
			return misfit
		}
		orphaned[e.Stream] = true
		logger.Warn("a view leaves out events, because the log lacks the creation of their sale or segment", "stream", e.Stream.String())
		return nil
	}
}

// firstOfSale is zero if the event is gone, and a SalePurged if the sale has one. It waits out an outage, which says
// nothing about the view.
func firstOfSale(ctx context.Context, log events.Store, saleID string) (events.Recorded, error) {
	return backoff.Retry(ctx, func() (events.Recorded, error) {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		first, _, err := events.ReadFirst(ctx, log, events.SaleStream(saleID))
		if err == nil {
			var purged bool
			if _, purged, err = events.ReadPurge(ctx, log, saleID); purged {
				first.Payload = new(pb.SalePurged)
			}
		}
		switch {
		case errors.Is(err, events.ErrEventsLost):
			return events.Recorded{}, nil
		case errors.Is(err, events.ErrUnreadable):
			return first, backoff.Permanent(err)
		default:
			return first, err
		}
	}, backoff.WithBackOff(backoff.NewConstantBackOff(retryPause)), backoff.WithMaxElapsedTime(0))
}
