package gateway

import (
	"context"
	"net/http"
	"slices"

	"flashsale/events"
	"flashsale/gateway/api"
	"flashsale/gateway/auth"
	"flashsale/gateway/input"
	pb "flashsale/proto/flashsale/v1"
)

var errRecoveryNeedsAdmin = pb.Refuse(pb.Refusal_forbidden, "only an admin may set recovery")

// readLog gives the newest format, since a node raises its log by itself.
func (s *Server) readLog(x *exchange) error {
	mark := s.engine.Standing()
	return api.Write(x.json(http.StatusOK), api.LogFormat{
		Format: events.FormatVersion, NewestFormat: events.FormatVersion, Recovering: mark.Recovering, RecoverySteps: mark.Steps(),
	})
}

func (s *Server) endRecovery(x *exchange) error {
	if refusal := input.Nothing(x.body); refusal != nil {
		return refusal
	}
	ctx, cancel := context.WithTimeout(s.working, queryTimeout)
	defer cancel()
	if err := s.engine.EndRecovery(ctx); err != nil {
		return err
	}
	return s.readLog(x)
}

// checkRecovery refuses a whole request if the caller may not mark any of its purchases as making good what a backup lacks.
func (x *exchange) checkRecovery(purchases ...*pb.Purchase) *pb.Refusal {
	if x.caller.Roles&auth.Admin == 0 && slices.ContainsFunc(purchases, (*pb.Purchase).GetRecovery) {
		return errRecoveryNeedsAdmin
	}
	return nil
}
