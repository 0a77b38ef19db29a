package stock

import (
	"time"

	pb "flashsale/proto/flashsale/v1"
)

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
		stock, _ := r.peek(entry.GetSaleId())
		return stock.GetSale().GetTerms().AwaitsDraw()
	}
	for !awaitsDraw() {
		if ahead, known = r.places.Ahead(entry.GetSaleId(), entry.GetId()); known {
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
