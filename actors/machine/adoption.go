package machine

import (
	"context"
	"slices"
	"time"

	"flashsale/actors/lists"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// New terms reach a segment without their list. Where they name a newer one, the segment gets it from the node's copy, which
// reads the sale's stream. Meanwhile it goes on selling by the terms that it has.

// adoptions are the requests that wait for such a read.
type adoptions struct {
	// waiting is oldest first.
	waiting []adoption
	// reads counts those that have begun, of which one is out at a time.
	reads   uint64
	reading bool
}

type adoption struct {
	terms *pb.TermsAdopted
	reply replier
	// then answers, once the segment obeys the terms.
	then     func(now time.Time)
	deadline time.Time
	// readsBefore had begun when the request came, and so may have missed its list.
	readsBefore uint64
}

func (s *segment) adopt(terms *pb.TermsAdopted, reply replier, now time.Time, then func(now time.Time)) {
	if s.state.LacksList(terms) {
		s.adoptions.waiting = append(s.adoptions.waiting, adoption{terms, reply, then, now.Add(waitTimeout), s.adoptions.reads})
		return
	}
	if adopted := s.state.DecideAdopt(terms); adopted != nil {
		s.record(adopted, now)
	}
	then(now)
}

// offer ties the segment's next append to the events from which a list was read.
func (s *segment) offer(read lists.Reading) {
	if read.Newest != nil {
		s.state.Offer(read.Newest)
		s.journal.need(read.Last)
	}
}

// catchUp comes between an offer and the next decision.
func (s *segment) catchUp(now time.Time) {
	if adopted := s.state.DecideCatchUp(); adopted != nil {
		s.record(adopted, now)
	}
}

func (s *segment) advanceAdoptions(now time.Time) (deadline time.Time) {
	a := &s.adoptions
	for len(a.waiting) > 0 && !now.Before(a.waiting[0].deadline) {
		a.waiting[0].reply.refuse(errNoList)
		a.waiting = a.waiting[1:]
	}
	if len(a.waiting) == 0 {
		return time.Time{}
	}
	if !a.reading {
		s.readList()
	}
	return a.waiting[0].deadline
}

func (s *segment) readList() {
	a := &s.adoptions
	a.reads, a.reading = a.reads+1, true
	var read lists.Reading
	s.host.Read(func(ctx context.Context, log events.StreamReader) (err error) {
		read, err = s.listCopy.Read(ctx, log, s.stream.Sale, true)
		return err
	}, func(err error) {
		s.journal.resume(func() {
			now := s.host.Now()
			if a.reading = false; err == nil && s.journal.failure == nil {
				s.offer(read)
				s.catchUp(now)
			}
			a.waiting = slices.DeleteFunc(a.waiting, func(w adoption) bool {
				switch {
				case !s.state.LacksList(w.terms) && s.journal.failure == nil:
					s.adopt(w.terms, w.reply, now, w.then)
				case w.readsBefore < a.reads:
					w.reply.refuse(errNoList)
				default:
					return false
				}
				return true
			})
		})
	})
}
