// Package places folds the log into each waiting entry's place in line, in memory.
package places

import (
	"context"
	"log/slog"
	"sync"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// View has the line of every sale in which entries wait. One goroutine feeds it, and any may read it.
type View struct {
	store   events.StreamReader
	logger  *slog.Logger
	seedOf  func(saleID string) []byte
	loading chan struct{}
	workers sync.WaitGroup
	// lines leads from a sale's id to its *line.
	lines sync.Map
}

// line is one sale's. Loading and drawing take long, so a worker does them, and the log's events wait in the backlog.
type line struct {
	// waiting and stopLoading are the feeder's.
	waiting     int64
	stopLoading context.CancelFunc

	mu sync.Mutex
	// order is nil while a worker has it, and for good if the line is lost.
	order   *order
	backlog []events.Payload
	lost    bool
}

// New is a view without lines. Apply calls seedOf for the seed of a sale as it stands, if it has one.
func New(store events.StreamReader, logger *slog.Logger, seedOf func(saleID string) []byte) *View {
	return &View{store: store, logger: logger, seedOf: seedOf, loading: make(chan struct{}, concurrentLoads)}
}

// Apply takes the log's next event, in logarithmic time.
func (v *View) Apply(e *events.Recorded) {
	change := entries(e.Payload)
	_, draws := e.Payload.(*pb.SaleDrawn)
	_, purges := e.Payload.(*pb.SalePurged)
	if change == 0 && !draws && !purges {
		return
	}
	l := v.find(e.Stream.Sale)
	if l == nil {
		if change <= 0 {
			return
		}
		l = &line{order: newOrder(v.seedOf(e.Stream.Sale)), stopLoading: func() {}}
		v.lines.Store(e.Stream.Sale, l)
	}
	if l.waiting += change; l.waiting == 0 || purges {
		l.stopLoading()
		v.lines.Delete(e.Stream.Sale)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch o := l.order; {
	case l.lost:
	case o == nil:
		l.backlog = append(l.backlog, e.Payload)
	case draws:
		l.order, l.backlog = nil, append(l.backlog, e.Payload)
		v.workers.Go(func() { l.catchUp(o) })
	default:
		o.apply(e.Payload)
	}
}

// catchUp applies the backlog to an order, and then hands that to the feeder and the readers.
func (l *line) catchUp(o *order) {
	for {
		l.mu.Lock()
		backlog := l.backlog
		if l.backlog = nil; len(backlog) == 0 {
			l.order = o
			l.mu.Unlock()
			return
		}
		l.mu.Unlock()
		for _, payload := range backlog {
			o.apply(payload)
		}
	}
}

func (v *View) find(saleID string) *line {
	if l, ok := v.lines.Load(saleID); ok {
		return l.(*line)
	}
	return nil
}

// Ahead counts the entries before one, for its item. That is unknown if the entry does not wait, and while its line
// is being loaded or has entries that await the draw.
func (v *View) Ahead(saleID, reservationID string) (ahead int64, known bool) {
	id, ok := idOf(reservationID)
	l := v.find(saleID)
	if !ok || l == nil {
		return 0, false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.order == nil {
		return 0, false
	}
	return l.order.ahead(id)
}

// Wait returns when no line is being loaded or drawn. It is for the feeder.
func (v *View) Wait() { v.workers.Wait() }
