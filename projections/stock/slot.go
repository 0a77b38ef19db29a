package stock

import (
	"sync"
	"sync/atomic"
	"time"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// slot is a sale in memory, as readers see it. Its stock is built by the first read after a change, so a change that
// nobody reads allocates nothing, and any further read takes no lock.
type slot struct {
	// built is nil until that read, and stays nil once the sale has been purged.
	built atomic.Pointer[pb.Stock]
	// sale is nil once it has been purged.
	sale atomic.Pointer[pb.Sale]
	// used is set by a read or a change, and cleared by Evict.
	used atomic.Bool
	id   string
	// createdAt is zero unless the replica has seen the creation.
	createdAt events.Position

	// mu is the replica's, and guards what follows.
	mu      *sync.Mutex
	account *account
	// waiting is this sale's part of the replica's count.
	waiting int64
	// changedAt is at or after the last event that changed the sale, and active says whether the replica has seen one.
	changedAt events.Position
	active    bool
}

// outdate follows a change of the account. It needs mu.
func (s *slot) outdate(at events.Position) {
	sale := s.account.sale
	if s.account.purged {
		sale = nil
	}
	// An atomic store costs far more than a load. Who sees that the sale has opened must not get a stock from before.
	if s.built.Load() != nil {
		s.built.Store(nil)
	}
	if s.sale.Load() != sale {
		s.sale.Store(sale)
	}
	s.waiting, s.changedAt = s.account.list.waiting, at
	s.use()
}

func (s *slot) use() {
	if !s.used.Load() {
		s.used.Store(true)
	}
}

func (s *slot) inUse(now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.account.inUse(now)
}

// build is stock for a caller that has mu.
func (s *slot) build() *pb.Stock {
	if s.built.Load() == nil && !s.account.purged {
		s.built.Store(s.account.stock())
	}
	return s.built.Load()
}

// stock is nil for a purged sale. It does not count as a use.
func (s *slot) stock() *pb.Stock {
	if stock := s.built.Load(); stock != nil {
		return stock
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.build()
}

// unopened reports whether the sale's list of items is not whole yet. Until then there is no such sale.
func (s *slot) unopened() bool { return s.sale.Load().GetTerms().GetMoreItems() > 0 }

func (s *slot) read() (*pb.Stock, error) {
	s.use()
	return orGone(s.stock())
}

// readAtOnce is nil where read would fail, or wait for a page to be folded.
func (s *slot) readAtOnce() *pb.Stock {
	s.use()
	if stock := s.built.Load(); stock != nil || !s.mu.TryLock() {
		return stock
	}
	defer s.mu.Unlock()
	return s.build()
}

func orGone(stock *pb.Stock) (*pb.Stock, error) {
	if stock == nil {
		return nil, domain.ErrGone
	}
	return stock, nil
}
