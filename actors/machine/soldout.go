package machine

import (
	"time"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

var nothingLeft = &pb.Outcome{Refusal: &pb.Refusal{Code: pb.Refusal_sold_out, Detail: "the sale is sold out"}}

// soldOutCache is the result of a complete round that found nothing. It stands in for further rounds until a unit can
// have come free, which only a node that has the store to itself can know.
type soldOutCache struct {
	seen bool
	// timesFreed is the host's count from before the round, and until the end of the sale's next hold, if it has one.
	timesFreed uint64
	until      time.Time
}

func (s *segment) noteSoldOut(grant *pb.Grant, timesFreed uint64, now time.Time) {
	s.soldOut = soldOutCache{
		seen:       !s.journal.shared && grant.GetSearch() == pb.Grant_complete && grant.GetFound() == 0,
		timesFreed: timesFreed,
		until:      timeOf(grant.GetNextExpiryUs()),
	}
	if !s.knownSoldOut(now) {
		return
	}
	// Nobody stays in the queue, or a retry could be refused and its original then be served.
	for _, w := range s.short.waiters {
		if !s.try(w, now) {
			w.settle(nothingLeft, events.NoStream)
		}
	}
	s.short.waiters = nil
}

func (s *segment) knownSoldOut(now time.Time) bool {
	d := s.soldOut
	return d.seen && d.timesFreed == s.host.TimesFreed() && (d.until.IsZero() || now.Before(d.until))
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
