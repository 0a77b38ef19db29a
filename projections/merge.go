package projections

import (
	"container/heap"
	"context"
	"iter"

	"flashsale/events"
)

// readSale visits one sale's events in the log's order, up to a position that the log has reached.
// It merges the sale's streams, so that its cost does not depend on other sales.
func readSale(ctx context.Context, store events.Store, saleID string, segments int, through events.Position, visit func(*events.Recorded)) error {
	streams := []events.Stream{events.SaleStream(saleID)}
	for segment := range segments {
		streams = append(streams, events.SegmentStream(saleID, segment))
	}
	var readers byPosition
	for _, stream := range streams {
		next, stop := iter.Pull2(pagesOf(ctx, store, stream))
		defer stop()
		page, err, _ := next()
		if err != nil {
			return err
		}
		if len(page) > 0 {
			readers = append(readers, &streamReader{page, next})
		}
	}
	for heap.Init(&readers); len(readers) > 0 && readers[0].page[0].Position.Compare(through) <= 0; {
		first := readers[0]
		visit(&first.page[0])
		if first.page = first.page[1:]; len(first.page) == 0 {
			var err error
			if first.page, err, _ = first.next(); err != nil {
				return err
			}
		}
		if len(first.page) == 0 {
			heap.Pop(&readers)
		} else {
			heap.Fix(&readers, 0)
		}
	}
	return nil
}

func pagesOf(ctx context.Context, store events.Store, stream events.Stream) iter.Seq2[[]events.Recorded, error] {
	return func(yield func([]events.Recorded, error) bool) {
		wanted := true
		err := store.ReadStream(ctx, stream, 0, func(page []events.Recorded) error {
			if wanted = yield(page, nil); !wanted {
				return errSeenEnough
			}
			return nil
		})
		if err != nil && wanted {
			yield(nil, err)
		}
	}
}

type streamReader struct {
	page []events.Recorded
	next func() ([]events.Recorded, error, bool)
}

type byPosition []*streamReader

func (h byPosition) Len() int { return len(h) }
func (h byPosition) Less(i, j int) bool {
	return h[i].page[0].Position.Compare(h[j].page[0].Position) < 0
}
func (h byPosition) Swap(i, j int)    { h[i], h[j] = h[j], h[i] }
func (h *byPosition) Push(reader any) { *h = append(*h, reader.(*streamReader)) }

func (h *byPosition) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
