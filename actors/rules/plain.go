package rules

import (
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// DecideReceive is DecideReceiveItems for a sale without items.
func (s *Segment) DecideReceive(grantedTotal int64) *pb.StockReceived {
	return s.DecideReceiveItems(domain.Cart{{Count: grantedTotal}})
}

// DecideReturn is DecideReturnItems for a sale without items.
func (s *Segment) DecideReturn() *pb.StockReturned {
	var only domain.ItemSet
	only.Add(0)
	return s.DecideReturnItems(only)
}

// DecideReclaim is DecideReclaimItems for a sale without items.
func (s *Sale) DecideReclaim(segment int, returnedTotal int64) *pb.StockReclaimed {
	return s.DecideReclaimItems(segment, domain.Cart{{Count: returnedTotal}})
}

// DecideGrants is DecideCartGrants for a sale without items.
func (s *Sale) DecideGrants(asks []*pb.Ask, found int64) []*pb.StockGranted {
	wants := make([]Want, len(asks))
	for i, ask := range asks {
		wants[i], _ = s.ReadAsk(ask)
	}
	return s.DecideCartGrants(wants, domain.Tally{found})
}
