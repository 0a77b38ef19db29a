package events

import (
	"container/heap"
	"context"
	"iter"

	pb "flashsale/proto/flashsale/v1"
)

// ReadSale visits one sale's events in the log's order, up to a position that the log has reached.
// It merges the sale's streams, so its cost does not depend on other sales, but it holds a page of each in memory.
func ReadSale(ctx context.Context, store StreamReader, saleID string, through Position, visit Visitor) error {
	var readers byPosition
	for streams := []Stream{SaleStream(saleID)}; len(streams) > 0; streams = streams[1:] {
		next, stop := iter.Pull2(pagesOf(ctx, store, streams[0]))
		defer stop()
		page, err, _ := next()
		if err != nil {
			return err
		}
		if len(page) == 0 {
			continue
		}
		readers = append(readers, &streamReader{page, next})
		if created, ok := page[0].Payload.(*pb.SaleCreated); ok && streams[0].Kind == KindSale {
			for segment := range min(int(created.GetTerms().GetSegments()), MaxSegments) {
				streams = append(streams, SegmentStream(saleID, segment))
			}
		}
	}
	return readers.merge(through, visit)
}

func (h byPosition) merge(through Position, visit Visitor) error {
	const pageEvents = 256
	merged := make([]Recorded, 0, pageEvents)
	for heap.Init(&h); len(h) > 0 && !through.IsZero() && h[0].page[0].Position.Compare(through) <= 0; {
		first := h[0]
		if merged = append(merged, first.page[0]); len(merged) == pageEvents {
			if err := visit(merged); err != nil {
				return err
			}
			merged = merged[:0]
		}
		if first.page = first.page[1:]; len(first.page) == 0 {
			var err error
			if first.page, err, _ = first.next(); err != nil {
				return err
			}
		}
		if len(first.page) == 0 {
			heap.Pop(&h)
		} else {
			heap.Fix(&h, 0)
		}
	}
	if len(merged) == 0 {
		return nil
	}
	return visit(merged)
}

func pagesOf(ctx context.Context, store StreamReader, stream Stream) iter.Seq2[[]Recorded, error] {
	return func(yield func([]Recorded, error) bool) {
		wanted := true
		err := store.ReadStream(ctx, stream, 0, func(page []Recorded) error {
			if wanted = yield(page, nil); !wanted {
				return errReachedEnd
			}
			return nil
		})
		if err != nil && wanted {
			yield(nil, err)
		}
	}
}

type streamReader struct {
	page []Recorded
	next func() ([]Recorded, error, bool)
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
