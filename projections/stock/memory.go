package stock

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// patience is how long a reader waits for the view to catch up.
const patience = 3 * time.Second

var (
	errCatchingUp = pb.Refuse(pb.Refusal_busy, "the stock view is catching up with the event log")
	errNoLog      = pb.Refuse(pb.Refusal_busy, "the event log does not answer, so a new sale cannot be ruled out")
	errNoSale     = pb.Refuse(pb.Refusal_not_found, "there is no sale with this id")
	errFarBehind  = errors.New("the stock view has fallen far behind the event log")
)

// Memory is a node's own copy of the stock view. It follows the log itself, so it needs no database.
type Memory struct {
	store  events.Store
	logger *slog.Logger
	head   head
	// offered has the stored view that is to replace the current replica.
	offered chan Snapshot
	// current is nil until a replica has caught up.
	current   atomic.Pointer[replica]
	farBehind atomic.Bool

	mu sync.Mutex
	// replaced is closed and renewed whenever current changes.
	replaced chan struct{}
}

// NewMemory serves nothing until Run has caught up.
func NewMemory(store events.Store, logger *slog.Logger) *Memory {
	return &Memory{
		store: store, logger: logger, head: head{store: store, wanted: make(chan struct{}, 1)},
		offered: make(chan Snapshot, 1), replaced: make(chan struct{}),
	}
}

// Stock returns the same pointer until the sale changes.
//
// A sale that is not in memory may be a moment old. One read of the log's end, shared by all who miss, settles
// that: once the replica has got there, the sale is either in it or did not exist when the caller asked.
func (m *Memory) Stock(ctx context.Context, saleID string) (*pb.Stock, error) {
	if r := m.current.Load(); r != nil {
		if stock := r.find(saleID); stock != nil {
			return stock, nil
		}
	}
	if !events.ValidSaleID(saleID) {
		return nil, errNoSale
	}
	r, err := m.fresh(ctx)
	if r != nil {
		if stock := r.find(saleID); stock != nil {
			return stock, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, errNoSale
}

// List returns the sales after a number, in order of creation. While the log is down it lists what it has.
func (m *Memory) List(ctx context.Context, after int64, limit int) ([]Row, error) {
	r, err := m.fresh(ctx)
	if r == nil {
		return nil, err
	}
	return r.list(after, limit), nil
}

// fresh waits for a replica that holds all that was in the log when it was called. If that fails it also
// returns the replica that is serving, if any.
func (m *Memory) fresh(ctx context.Context) (*replica, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	last, err := m.head.read(ctx)
	if err != nil {
		return m.current.Load(), errNoLog
	}
	for {
		m.mu.Lock()
		r, replaced := m.current.Load(), m.replaced
		m.mu.Unlock()
		var advanced <-chan struct{}
		if r != nil {
			var position events.Position
			if position, advanced = r.progress(); holds(position, last) {
				return r, nil
			}
		}
		select {
		case <-advanced:
		case <-replaced:
		case <-ctx.Done():
			return r, errCatchingUp
		}
	}
}

// At returns a sale's stock, or nil, and the position at which that is exact. It fails while catching up.
func (m *Memory) At(ctx context.Context, saleID string) (*pb.Stock, events.Position, error) {
	r, err := m.fresh(ctx)
	if r == nil {
		return nil, events.Position{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.find(saleID), r.position, nil
}

// Position is that of the last event in what is being served. It is zero while nothing is.
func (m *Memory) Position() (position events.Position) {
	if r := m.current.Load(); r != nil {
		position, _ = r.progress()
	}
	return position
}

// Outdated reports whether what is being served stems from another build of the stored view than this.
func (m *Memory) Outdated(generation int64) bool {
	r := m.current.Load()
	return r != nil && r.generation != generation
}

// Ready fails until the view has caught up, and whenever it is far behind.
func (m *Memory) Ready() error {
	switch {
	case m.current.Load() == nil:
		return errors.New(errCatchingUp.GetDetail())
	case m.farBehind.Load():
		return errFarBehind
	default:
		return nil
	}
}

func (m *Memory) serve(r *replica) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current.Store(r)
	close(m.replaced)
	m.replaced = make(chan struct{})
}
