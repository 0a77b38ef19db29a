package machine

import (
	"slices"
	"time"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// soldOutCache is the result of a complete round that found none of an item. It stands in for further rounds until a unit can
// have come free, which only a node that has the store to itself can know.
type soldOutCache struct {
	// timesFreed is the host's count from before the round, and until the end of the sale's next hold, if it has one.
	timesFreed uint64
	until      time.Time
}

func (s *segment) noteSoldOut(grant *pb.Grant, found domain.Cart, timesFreed uint64, now time.Time) {
	if s.journal.shared || grant.GetSearch() != pb.Grant_complete || grant.GetProvisional() {
		return
	}
	for _, u := range found {
		if u.Count == 0 {
			s.soldOut[u.Item] = soldOutCache{timesFreed: timesFreed, until: timeOf(grant.GetNextExpiryUs())}
		}
	}
	// Nobody stays in the queue for such an item, or a retry could be refused and its original then be served.
	s.short.waiters = slices.DeleteFunc(s.short.waiters, func(w *waiter) bool {
		if _, known := s.knownSoldOut(w.wanted, now); !known {
			return false
		}
		if s.try(w, now) {
			return true
		}
		item, known := s.knownSoldOut(w.wanted, now)
		if known {
			s.refuseSoldOut(w, domain.Units{Item: item}, now)
		}
		return known
	})
}

// knownSoldOut finds the first item of a cart of which none is free anywhere.
func (s *segment) knownSoldOut(cart domain.Cart, now time.Time) (item int, known bool) {
	for _, line := range cart {
		if d, seen := s.soldOut[line.Item]; seen && d.timesFreed == s.host.TimesFreed() && (d.until.IsZero() || now.Before(d.until)) {
			return line.Item, true
		}
	}
	return 0, false
}

// timeOf and microsOf keep zero, which is never, as it is.
func timeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}

func microsOf(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}
