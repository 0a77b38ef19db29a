package actors

import (
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// DrawSale makes a draw by beacon from a signature that anyone may have fetched. It changes nothing the second time.
func (e *Engine) DrawSale(id string, signature []byte) (*pb.Sale, error) {
	sale, err := e.Sale(id)
	if err != nil {
		return nil, err
	}
	if !sale.GetTerms().GetDrawBeacon() {
		return nil, pb.Refuse(pb.Refusal_invalid_request, "the sale does not have draw_beacon, so it takes no signature")
	}
	round := sale.GetTerms().GetBeaconRound()
	if err := e.chain.Verify(round, signature); err != nil {
		return nil, pb.Refuse(pb.Refusal_invalid_request, "%v", err)
	}
	return e.drawFrom(id, round, signature)
}

// drawFrom needs a signature that has been verified.
func (e *Engine) drawFrom(id string, round int64, signature []byte) (*pb.Sale, error) {
	reply := e.ask(events.SaleStream(id), &pb.Request{Kind: &pb.Request_Draw{Draw: &pb.BeaconRound{Round: round, Signature: signature}}})
	if reply.GetRefusal() != nil {
		return nil, reply.GetRefusal()
	}
	return reply.GetSale(), nil
}

// BeaconHealth fails while a draw waits for a round that the relays should have by now.
func (e *Engine) BeaconHealth() error { return e.scheduler.BeaconHealth() }

// DrawHealth fails while any other draw is overdue.
func (e *Engine) DrawHealth() error { return e.scheduler.DrawHealth() }
