package events

import (
	"container/heap"
	"context"

	pb "flashsale/proto/flashsale/v1"
)

const (
	// mergedEvents bounds what a merge holds of all its streams together.
	mergedEvents = 8192
	// A merge reads at most streamPageEvents of one stream at a time, and yields pages of mergedPageEvents.
	streamPageEvents, mergedPageEvents = 1024, 256
)

// ReadSale reads one sale's events in the log's order, up to a position that the log has reached.
// It merges the sale's streams, so its cost does not depend on other sales.
func ReadSale(ctx context.Context, store Store, saleID string, through Position) Pages {
	return func(yield func([]Recorded, error) bool) {
		streams, err := SaleStreams(ctx, store, saleID)
		if err != nil {
			yield(nil, err)
			return
		}
		ReadStreams(ctx, store, streams, Position{}, through)(yield)
	}
}

// ReadStreams reads the events of some streams in the log's order, after one position and up to another that the log
// has reached. Its cost depends on how many those are, and not on what lies before or between them.
func ReadStreams(ctx context.Context, store Store, streams []Stream, after, through Position) Pages {
	return func(yield func([]Recorded, error) bool) {
		m := merger{store: store, through: through}
		err := m.start(ctx, streams, after)
		page := make([]Recorded, 0, mergedPageEvents)
		for err == nil && m.more() {
			if page, err = m.fill(ctx, page[:0]); err == nil && !yield(page, nil) {
				return
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// SaleStreams lists a sale's own stream and its segments'. A sale that is unknown, or has been removed, has no segments.
func SaleStreams(ctx context.Context, store Store, saleID string) ([]Stream, error) {
	first, _, err := readOne(ctx, store, SaleStream(saleID), 0)
	created, _ := first.Payload.(*pb.SaleCreated)
	return StreamsOf(saleID, int(created.GetTerms().GetSegments())), err
}

func readOne(ctx context.Context, store Store, stream Stream, at Revision) (e Recorded, found bool, err error) {
	page, err := store.ReadPage(ctx, stream, at, 1)
	if len(page) == 0 {
		return e, false, err
	}
	return page[0], true, nil
}

// firstAfter searches back from a stream's head in doubling strides, and then bisects.
func firstAfter(ctx context.Context, store Store, stream Stream, after Position) (first Revision, found bool, err error) {
	if after.IsZero() {
		return 0, true, nil
	}
	head, err := store.Head(ctx, stream)
	if err != nil {
		return 0, false, err
	}
	passed, first := NoStream, head.Revision+1
	for stride := Revision(1); first-passed > 1; stride = min(2*stride, head.Revision+1) {
		probe := max(first-stride, passed+(first-passed)/2)
		switch e, found, err := readOne(ctx, store, stream, probe); {
		case err != nil:
			return 0, false, err
		case found && e.Position.Compare(after) <= 0:
			passed = probe
		default:
			first = probe
		}
	}
	return first, first <= head.Revision, nil
}

// merger holds a page of each stream that has events left.
type merger struct {
	store   Store
	through Position
	// limit is the size of those pages.
	limit int
	pages byPosition
}

func (m *merger) start(ctx context.Context, streams []Stream, after Position) error {
	var starts []Ref
	for _, stream := range streams {
		if first, found, err := firstAfter(ctx, m.store, stream, after); err != nil {
			return err
		} else if found {
			starts = append(starts, Ref{Stream: stream, Revision: first})
		}
	}
	m.limit = min(max(mergedEvents/max(len(starts), 1), 1), streamPageEvents)
	for _, start := range starts {
		if page, err := m.store.ReadPage(ctx, start.Stream, start.Revision, m.limit); err != nil {
			return err
		} else if len(page) > 0 {
			heap.Push(&m.pages, page)
		}
	}
	return nil
}

func (m *merger) more() bool {
	return len(m.pages) > 0 && !m.through.IsZero() && m.pages[0][0].Position.Compare(m.through) <= 0
}

// fill appends the next events to a page, up to its capacity.
func (m *merger) fill(ctx context.Context, page []Recorded) (_ []Recorded, err error) {
	for len(page) < cap(page) && m.more() {
		next, rest := &m.pages[0][0], m.pages[0][1:]
		page = append(page, *next)
		if len(rest) == 0 {
			if rest, err = m.store.ReadPage(ctx, next.Stream, next.Revision+1, m.limit); err != nil {
				return nil, err
			}
		}
		if len(rest) == 0 {
			heap.Pop(&m.pages)
		} else {
			m.pages[0] = rest
			heap.Fix(&m.pages, 0)
		}
	}
	return page, nil
}

// byPosition is a heap of pages, by the position of their first events.
type byPosition [][]Recorded

func (h byPosition) Len() int           { return len(h) }
func (h byPosition) Less(i, j int) bool { return h[i][0].Position.Compare(h[j][0].Position) < 0 }
func (h byPosition) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byPosition) Push(page any)     { *h = append(*h, page.([]Recorded)) }

func (h *byPosition) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
