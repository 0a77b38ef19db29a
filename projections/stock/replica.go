package stock

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"flashsale/events"
	"flashsale/projections/internal/orphans"
	"flashsale/projections/internal/ranks"
	pb "flashsale/proto/flashsale/v1"
)

// Snapshot is the view at one position.
type Snapshot struct {
	// Rows are in the order of their numbers. They include every sale in which entries wait.
	Rows     []Row
	Position events.Position
	// Generation tells the builds of the stored view apart.
	Generation int64
	// Source has every sale, so that memory need not. It is nil in the empty snapshot from which the whole log is folded.
	// Partial says whether Rows leave any sale out, and Served counts the entries that were served in all sales.
	Source  Source
	Partial bool
	Served  int64
}

// replica is one fold of the log in memory. One goroutine feeds it, and any may read it.
type replica struct {
	generation int64
	store      events.Store
	source     Source
	logger     *slog.Logger
	// slots leads from a sale's id to its *slot, without a lock.
	slots sync.Map

	// feeding is held for a page, or to bring a sale in or out. It is taken before mu.
	feeding sync.Mutex
	ranks   *ranks.View
	// excuse takes an event that does not fit the tally, and fails unless the log explains it.
	excuse func(*events.Recorded) error
	loader loader
	// created has the sales that the page in hand creates.
	created map[string]events.Position

	// What follows is written under both locks, and read under either.
	mu    sync.Mutex
	tally *Tally
	// partial is set unless every sale has a slot.
	partial bool
	// listed has, in order of creation, those of the snapshot's sales and of later ones that have never left memory.
	listed []*slot
	// unlisted is the creation of the last sale to have left listed.
	unlisted events.Position
	position events.Position
	// waiting and served count the entries of all sales.
	waiting, served int64

	// advanced is made by whoever waits, and closed when the position changes or a sale comes in. It needs only mu.
	advanced chan struct{}
}

// newReplica loads waiting lists and sales in the background, until ctx ends.
func newReplica(ctx context.Context, from Snapshot, store events.Store, logger *slog.Logger) *replica {
	r := &replica{
		generation: from.Generation, store: store, source: from.Source, logger: logger, tally: NewTally(from.Rows),
		loader: newLoader(from.Position), created: map[string]events.Position{},
		partial: from.Partial, position: from.Position, served: from.Served,
	}
	r.ranks = ranks.New(store, logger, r.tally.seedOf)
	r.excuse = orphans.Skip(ctx, store, logger, ErrMismatch, r.tally.Apply)
	for _, row := range from.Rows {
		r.ranks.Resume(ctx, row.Stock, from.Position)
		r.listed = append(r.listed, r.show(r.tally.accounts[row.Stock.GetSale().GetId()]))
	}
	r.loader.workers.Go(func() { r.serveLoads(ctx) })
	return r
}

// wait returns when the background work has ended.
func (r *replica) wait() {
	r.loader.workers.Wait()
	r.ranks.Wait()
}

func (r *replica) apply(page []events.Recorded) error {
	r.feeding.Lock()
	defer r.feeding.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.publish()
	for i := range page {
		if err := r.fold(&page[i]); err != nil {
			return err
		}
		r.position = page[i].Position
	}
	return nil
}

// fold needs both locks.
func (r *replica) fold(e *events.Recorded) error {
	switch payload := e.Payload.(type) {
	case *pb.StockReserved:
		if payload.GetSource() == pb.Source_line {
			r.served++
		}
	case *pb.SaleCreated:
		if !r.tally.has(e.Stream.Sale) {
			r.created[e.Stream.Sale] = e.Position
		}
	}
	if r.partial && !r.tally.has(e.Stream.Sale) && needsRow(e) {
		r.loader.keep(e)
		return nil
	}
	if r.tally.Apply(e) != nil {
		// Readers must not wait while the log is asked.
		r.publish()
		r.mu.Unlock()
		err := r.excuse(e)
		r.mu.Lock()
		if err != nil {
			return err
		}
	}
	r.ranks.Apply(e)
	return nil
}

// needsRow is false for an event that can be folded without knowing what came before it in its sale.
func needsRow(e *events.Recorded) bool {
	switch e.Payload.(type) {
	case *pb.SalePurged:
		return false
	case *pb.SaleCreated:
		return e.Revision > 0
	default:
		return e.Stream.Kind != events.KindFormat
	}
}

// publish shows readers what the tally has changed. It needs both locks.
func (r *replica) publish() {
	r.tally.eachChanged(func(a *account) {
		s := r.show(a)
		s.active = true
		if _, isNew := r.created[s.id]; isNew {
			r.listed = append(r.listed, s)
		}
	})
	clear(r.created)
	if r.advanced != nil {
		close(r.advanced)
		r.advanced = nil
	}
}

// show brings an account's slot up to date, and makes it if there is none.
func (r *replica) show(a *account) *slot {
	s, isNew := a.slot, a.slot == nil
	if isNew {
		s = &slot{id: a.sale.GetId(), createdAt: r.created[a.sale.GetId()], mu: &r.mu, account: a}
		a.slot = s
	}
	r.waiting += a.list.waiting - s.waiting
	s.outdate(r.position)
	if isNew {
		r.slots.Store(s.id, s)
	}
	return s
}

// slot is nil for a sale that is not in memory.
func (r *replica) slot(saleID string) *slot {
	if s, ok := r.slots.Load(saleID); ok {
		return s.(*slot)
	}
	return nil
}

// peek does not count as a use. The stock is nil for a sale that is purged or not in memory.
func (r *replica) peek(saleID string) (stock *pb.Stock, purged bool) {
	s := r.slot(saleID)
	if s == nil {
		return nil, false
	}
	stock = s.stock()
	return stock, stock == nil
}

// terms is peek for a caller that needs no counts.
func (r *replica) terms(saleID string) (terms *pb.Terms, purged bool) {
	s := r.slot(saleID)
	if s == nil {
		return nil, false
	}
	sale := s.sale.Load()
	return sale.GetTerms(), sale == nil
}

func (r *replica) progress() (events.Position, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.advanced == nil {
		r.advanced = make(chan struct{})
	}
	return r.position, r.advanced
}

// reach waits until the replica holds the event at target.
func (r *replica) reach(ctx context.Context, target events.Position) error {
	for {
		position, advanced := r.progress()
		if holds(position, target) {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// holds reports whether a view at position has the event at target.
func holds(position, target events.Position) bool {
	return target.IsZero() || !position.IsZero() && position.Compare(target) >= 0
}

func later(a, b events.Position) events.Position {
	if holds(a, b) {
		return a
	}
	return b
}

// Evict drops the sales that are not in use, that nothing has read or changed since the last call, and that a build of
// the stored view has as they are. A purged sale stays until the order table, too, has passed it.
func (m *Memory) Evict(generation int64, stockAt, ordersAt events.Position) {
	r := m.current.Load()
	if r == nil || r.source == nil || r.generation != generation {
		return
	}
	now := time.Now()
	var unused []*slot
	for _, value := range r.slots.Range {
		if s := value.(*slot); !s.inUse(now) && !s.used.Swap(false) {
			unused = append(unused, s)
		}
	}
	if len(unused) > 0 {
		r.evict(unused, stockAt, ordersAt)
	}
}

func (r *replica) evict(unused []*slot, stockAt, ordersAt events.Position) {
	r.feeding.Lock()
	defer r.feeding.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range unused {
		stored := holds(stockAt, s.changedAt) && (!s.account.purged || holds(ordersAt, s.changedAt))
		if !stored || s.used.Load() || r.loader.loads[s.id] != nil {
			continue
		}
		r.slots.Delete(s.id)
		r.tally.Drop(s.id)
		r.partial, r.loader.floor, r.unlisted = true, later(r.loader.floor, s.changedAt), later(r.unlisted, s.createdAt)
	}
	// Readers may have the old slice.
	r.listed = slices.DeleteFunc(slices.Clone(r.listed), func(s *slot) bool { return r.slot(s.id) != s })
}

// InUse returns up to limit of the sales that are in use or have lately changed, the last to have changed first.
func (m *Memory) InUse(limit int) []*pb.Stock {
	r := m.current.Load()
	if r == nil {
		return nil
	}
	type candidate struct {
		slot      *slot
		sale      *pb.Sale
		changedAt events.Position
	}
	var all []candidate
	now := time.Now()
	r.mu.Lock()
	for _, value := range r.slots.Range {
		s := value.(*slot)
		if a := s.account; !a.purged && (s.active || a.inUse(now)) {
			all = append(all, candidate{s, a.sale, s.changedAt})
		}
	}
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b candidate) int {
		x, y := a.sale, b.sale
		return cmp.Or(b.changedAt.Compare(a.changedAt), cmp.Compare(y.GetCreatedAtUs(), x.GetCreatedAtUs()), cmp.Compare(x.GetId(), y.GetId()))
	})
	var stocks []*pb.Stock
	for _, c := range all[:min(limit, len(all))] {
		if stock := c.slot.stock(); stock != nil {
			stocks = append(stocks, stock)
		}
	}
	return stocks
}
