package actors

import (
	"context"
	"errors"

	"flashsale/events/standing"
	pb "flashsale/proto/flashsale/v1"
)

// Standing says whether the log is a backup that is being recovered.
func (e *Engine) Standing() standing.Mark {
	return e.standing.Mark()
}

// EndRecovery lets every node sell from the log. It changes nothing in a log that is not being recovered.
func (e *Engine) EndRecovery(ctx context.Context) error {
	switch err := e.standing.EndRecovery(ctx); {
	case err == nil:
		return nil
	case errors.Is(err, standing.ErrMoved):
		return pb.Refuse(pb.Refusal_wrong_status, "%v", err)
	default:
		e.registry.Log().Notice(err)
		return pb.Refuse(pb.Refusal_outcome_unknown, "the event log has not confirmed the end of the recovery; send this again")
	}
}
