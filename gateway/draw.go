package gateway

import (
	"flashsale/gateway/api"
	"flashsale/gateway/input"
	pb "flashsale/proto/flashsale/v1"
)

func (s *Server) readDraw(x *exchange) error {
	stock, err := s.views.Stock(s.working, x.parameter)
	return answer(x, api.DrawOf, stock, err)
}

func (s *Server) drawFromBeacon(x *exchange) error {
	signature, refusal := input.BeaconSignature(x.body)
	if refusal != nil {
		return refusal
	}
	sale, err := x.commands().DrawSale(x.parameter, signature)
	if err != nil {
		return err
	}
	// The view may not show the draw yet, so it gives only the count.
	stock, err := s.views.Stock(s.working, x.parameter)
	return answer(x, api.DrawOf, &pb.Stock{Sale: sale, DrawEntries: stock.GetDrawEntries()}, err)
}
