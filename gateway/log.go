package gateway

import (
	"flashsale/gateway/input"
	"flashsale/gateway/output"
	pb "flashsale/proto/flashsale/v1"
)

// Upgrader is an Engine that can raise the format of its log.
type Upgrader interface {
	LogFormat() (*pb.LogFormat, error)
	Upgrade() (*pb.LogFormat, error)
}

// errUnsupported answers a route that needs more of the engine or the views than their interfaces require.
var errUnsupported = pb.Refuse(pb.Refusal_not_found, "this gateway's engine does not offer that")

func (s *Server) readLogFormat(x *exchange) error {
	engine, ok := s.engine.(Upgrader)
	if !ok {
		return errUnsupported
	}
	format, err := engine.LogFormat()
	return answer(x, output.LogFormat, format, err)
}

func (s *Server) upgradeLog(x *exchange) error {
	engine, ok := s.engine.(Upgrader)
	if !ok {
		return errUnsupported
	}
	if refusal := input.Nothing(x.body); refusal != nil {
		return refusal
	}
	format, err := engine.Upgrade()
	return answer(x, output.LogFormat, format, err)
}
