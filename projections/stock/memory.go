package stock

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// catchUpTimeout is how long a reader waits for the view to catch up.
const catchUpTimeout = 3 * time.Second

var (
	errCatchingUp = pb.Refuse(pb.Refusal_busy, "the stock view is catching up with the event log")
	errNoLog      = pb.Refuse(pb.Refusal_busy, "the event log does not answer, so this node's stock may lack a change or a sale")
	errNoSale     = pb.Refuse(pb.Refusal_not_found, "there is no sale with this id")
)

// Memory is a node's own copy of the stock view, for the sales in use. It follows the log itself, so they need no database.
type Memory struct {
	store  events.Store
	logger *slog.Logger
	head   head
	// offered has the stored view that is to replace the current replica.
	offered chan Snapshot
	// current is nil until a replica has caught up.
	current   atomic.Pointer[replica]
	farBehind atomic.Bool
	// confirmed is the latest time of which memory is known to hold the whole log.
	confirmed moment

	mu sync.Mutex
	// replaced is closed and renewed whenever current changes.
	replaced chan struct{}
}

// NewMemory serves nothing until Run has caught up.
func NewMemory(store events.Store, logger *slog.Logger) *Memory {
	m := &Memory{
		store: store, logger: logger, head: head{store: store, wanted: make(chan struct{}, 1)},
		offered: make(chan Snapshot, 1), replaced: make(chan struct{}),
	}
	m.head.answered.set(time.Now())
	return m
}

// Stock returns the same pointer until the sale changes or leaves memory. It refuses rather than be more than
// staleAfter behind, and with domain.ErrGone for a purged sale.
func (m *Memory) Stock(ctx context.Context, saleID string) (*pb.Stock, error) {
	s, err := m.find(ctx, saleID)
	if err != nil {
		return nil, err
	}
	return s.read()
}

// find loads a sale if it must. A sale that is not in memory may be a moment old. One read of the log's end, shared by
// all who miss, settles that: once the replica has got there, the sale is in it, or is finished, or did not exist
// when the caller asked.
func (m *Memory) find(ctx context.Context, saleID string) (*slot, error) {
	if s := m.currentSlot(saleID); s != nil {
		return s, nil
	}
	if !domain.ValidSaleID(saleID) {
		return nil, errNoSale
	}
	r, err := m.fresh(ctx)
	if err == nil {
		r, err = m.load(ctx, saleID)
	}
	if r != nil {
		if s := r.slot(saleID); s != nil && !s.unopened() {
			return s, nil
		}
	}
	return nil, cmp.Or[error](err, errNoSale)
}

// StockInMemory is Stock where that neither waits nor fails, and otherwise nil.
func (m *Memory) StockInMemory(saleID string) *pb.Stock {
	if s := m.currentSlot(saleID); s != nil {
		return s.readAtOnce()
	}
	return nil
}

func (m *Memory) currentSlot(saleID string) *slot {
	if r := m.current.Load(); r != nil && !m.confirmed.stale() {
		if s := r.slot(saleID); s != nil && !s.unopened() {
			return s
		}
	}
	return nil
}

// load returns the replica that is serving, once that has the sale or has found that there is none.
func (m *Memory) load(ctx context.Context, saleID string) (*replica, error) {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	for {
		r, replaced := m.serving()
		if r == nil {
			return nil, errCatchingUp
		}
		a, err := r.want(saleID)
		if a == nil {
			return r, err
		}
		select {
		case <-a.done:
			if a.failed {
				return nil, errNotLoaded
			}
			return r, nil
		case <-replaced:
		case <-ctx.Done():
			return nil, errNotLoaded
		}
	}
}

// Refresh waits until memory has every sale that has changed since the stored view, as it was when Refresh was called.
func (m *Memory) Refresh(ctx context.Context) error {
	r, err := m.fresh(ctx)
	if err != nil {
		return err
	}
	return r.awaitChanged(ctx)
}

// Peek never waits for the log, or loads. The stock is nil for a sale that is purged or not in memory.
func (m *Memory) Peek(saleID string) (stock *pb.Stock, purged bool) {
	if r := m.current.Load(); r != nil {
		return r.peek(saleID)
	}
	return nil, false
}

// serving also returns a channel that is closed when the replica is replaced.
func (m *Memory) serving() (*replica, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current.Load(), m.replaced
}

// fresh waits for a replica that holds all that was in the log when it was called. If that fails it also
// returns the replica that is serving, unless that is stale.
func (m *Memory) fresh(ctx context.Context) (*replica, error) {
	if refusal := m.staleness(); refusal != nil {
		return nil, refusal
	}
	r, err := m.await(ctx, catchUpTimeout)
	if err != nil && m.confirmed.stale() {
		return nil, err
	}
	return r, err
}

// await returns the replica that is serving, if any, once that has reached the log's present end or has failed to.
func (m *Memory) await(ctx context.Context, timeout time.Duration) (*replica, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	last, err := m.head.read(ctx)
	if err != nil {
		return m.current.Load(), errNoLog
	}
	for {
		r, replaced := m.serving()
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

// At returns a sale's stock, or nil, and the position at which that is exact. It fails while catching up, and with
// domain.ErrGone for a purged sale.
func (m *Memory) At(ctx context.Context, saleID string) (*pb.Stock, events.Position, error) {
	r, err := m.fresh(ctx)
	if r == nil {
		return nil, events.Position{}, err
	}
	// What is in memory now may leave it before the lock is taken, unless it counts as used.
	if s := r.slot(saleID); s != nil {
		s.use()
	}
	if r, err = m.load(ctx, saleID); err != nil {
		return nil, events.Position{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.slot(saleID)
	if s == nil {
		return nil, r.position, nil
	}
	s.use()
	stock, err := orGone(s.build())
	return stock, r.position, err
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

// Ready fails until the view has caught up, and whenever it is far behind or cut off from the log.
func (m *Memory) Ready() error {
	refusal := m.staleness()
	if refusal == nil && m.current.Load() == nil {
		refusal = errCatchingUp
	}
	if refusal != nil {
		return errors.New(refusal.GetDetail())
	}
	return nil
}

func (m *Memory) serve(r *replica) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current.Store(r)
	close(m.replaced)
	m.replaced = make(chan struct{})
}

// newFor is how long after an entry was made a reader waits for memory to hold it.
const newFor = 250 * time.Millisecond

// Ahead counts the waiting entries before one, for its item.
func (m *Memory) Ahead(entry *pb.Reservation) (ahead int64, known bool) {
	r := m.current.Load()
	if r == nil || entry.GetStatus() != pb.Reservation_waiting || m.staleness() != nil {
		return 0, false
	}
	var advanced <-chan struct{}
	var givenUp <-chan time.Time
	awaitsDraw := func() bool {
		terms, _ := r.terms(entry.GetSaleId())
		return domain.AwaitsDraw(terms)
	}
	for !awaitsDraw() {
		if ahead, known = r.ranks.Ahead(entry.GetSaleId(), entry.GetId()); known {
			break
		}
		if givenUp == nil {
			age := time.Since(time.UnixMicro(entry.GetCreatedAtUs())).Abs() // Another node's clock may be ahead.
			if age >= newFor {
				break
			}
			givenUp = time.After(newFor - age)
		} else {
			select {
			case <-advanced:
			case <-givenUp:
				return 0, false
			}
		}
		_, advanced = r.progress()
	}
	return ahead, known
}

// Entries counts those of all sales that wait, and that were served. It is unknown while catching up.
func (m *Memory) Entries() (waiting, served int64, known bool) {
	r := m.current.Load()
	if r == nil {
		return 0, 0, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waiting, r.served, true
}
