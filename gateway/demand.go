package gateway

import (
	"flashsale/gateway/output"
	pb "flashsale/proto/flashsale/v1"
)

// demandEngine is an Engine that counts the purchases which were turned away.
type demandEngine interface {
	Demand(saleID string) (*pb.Demand, error)
	CountRefusal(saleID string, refusal *pb.Refusal)
}

func (s *Server) readDemand(x *exchange) error {
	engine, ok := s.engine.(demandEngine)
	if !ok {
		return errUnsupported
	}
	demand, err := engine.Demand(x.parameter)
	return answer(x, output.Demand, demand, err)
}

// countRateLimited counts a purchase that the engine never sees. Its body is unread, so its item is not known.
func (s *Server) countRateLimited(x *exchange) {
	if engine, ok := s.engine.(demandEngine); ok && x.caller.MayEnter(x.parameter) {
		engine.CountRefusal(x.parameter, errRateLimited)
	}
}
