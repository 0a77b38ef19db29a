package rules

import (
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Sale is the state of a sale: its terms, and the pool of stock that no segment has.
type Sale struct {
	id string
	// opening and terms are nil until the sale is created.
	opening, terms *pb.Terms
	createdAt      int64
	total, pool    int64
	// granted and reclaimed are the running totals of moves to and from each segment.
	granted, reclaimed []int64
	adjustments        map[string]*pb.StockAdjusted
	// patches has the ids of the changes of terms that could be resent.
	patches map[string]bool
}

// NewSale is a sale before its first event.
func NewSale(id string) *Sale {
	return &Sale{id: id, adjustments: map[string]*pb.StockAdjusted{}, patches: map[string]bool{}}
}

// Terms are the current terms, or nil before the sale is created.
func (s *Sale) Terms() *pb.Terms { return s.terms }

// Pool counts the units that no segment has.
func (s *Sale) Pool() int64 { return s.pool }

// Granted counts all the units that the pool has ever given a segment.
func (s *Sale) Granted(segment int) int64 { return s.granted[segment] }

// Describe is the sale as clients see it.
func (s *Sale) Describe() *pb.Sale {
	return &pb.Sale{Id: s.id, Terms: s.terms, CreatedAtUs: s.createdAt}
}

// Evolve applies the next event of the sale's stream. It fails for one that no decision could have led to.
func (s *Sale) Evolve(e events.Event) error {
	if _, creates := e.Payload.(*pb.SaleCreated); creates != (s.terms == nil) {
		return misplaced(e)
	}
	switch payload := e.Payload.(type) {
	case *pb.SaleCreated:
		s.opening, s.terms, s.createdAt = payload.GetTerms(), payload.GetTerms(), e.Time.UnixMicro()
		s.total = s.terms.GetStock()
		s.granted, s.reclaimed = make([]int64, s.terms.GetSegments()), make([]int64, s.terms.GetSegments())
	case *pb.SaleTermsChanged:
		s.terms = payload.GetTerms()
		if payload.CommandId != nil {
			s.patches[payload.GetCommandId()] = true
		}
	case *pb.StockAdjusted:
		s.total += payload.GetDelta()
		s.pool += payload.GetDelta()
		if payload.GetIdempotencyKey() != "" {
			s.adjustments[payload.GetIdempotencyKey()] = payload
		}
	case *pb.StockGranted:
		if !s.HasSegment(payload.GetSegment()) {
			return misplaced(e)
		}
		s.pool -= payload.GetGrantedTotal() - s.granted[payload.GetSegment()]
		s.granted[payload.GetSegment()] = payload.GetGrantedTotal()
	case *pb.StockReclaimed:
		if !s.HasSegment(payload.GetSegment()) {
			return misplaced(e)
		}
		s.pool += payload.GetReclaimedTotal() - s.reclaimed[payload.GetSegment()]
		s.reclaimed[payload.GetSegment()] = payload.GetReclaimedTotal()
	default:
		return misplaced(e)
	}
	return nil
}

// HasSegment reports whether the sale has a segment of that number.
func (s *Sale) HasSegment(segment int32) bool {
	return segment >= 0 && int(segment) < len(s.granted)
}

// DecideAdjustment restocks or withdraws. A withdrawal that the pool alone cannot cover gets no reply yet.
func (s *Sale) DecideAdjustment(a *pb.Adjustment) (*pb.StockAdjusted, *pb.Reply) {
	earlier, repeated := s.adjustments[a.GetIdempotencyKey()]
	total := s.total + a.GetDelta()
	switch {
	case repeated && earlier.GetDelta() == a.GetDelta():
		return nil, &pb.Reply{Total: earlier.GetTotal(), Replayed: true}
	case repeated:
		return nil, &pb.Reply{Refusal: pb.Refuse(pb.Refusal_idempotency_key_reused,
			"the idempotency key has been used with a delta of %d", earlier.GetDelta())}
	case total > pb.MaxStock:
		return nil, &pb.Reply{Refusal: pb.Refuse(pb.Refusal_invalid_request,
			"delta would make the total %d, and the most is %d", total, pb.MaxStock)}
	case s.pool+a.GetDelta() < 0:
		return nil, nil
	default:
		return &pb.StockAdjusted{Delta: a.GetDelta(), Total: total, IdempotencyKey: a.GetIdempotencyKey()}, &pb.Reply{Total: total}
	}
}
