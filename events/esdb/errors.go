package esdb

import (
	"errors"
	"fmt"
	"slices"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flashsale/events"
)

// hasCode unwraps, which the client's FromError does not.
func hasCode(err error, wanted ...client.ErrorCode) bool {
	failure, ok := errors.AsType[*client.Error](err)
	return ok && slices.Contains(wanted, failure.Code())
}

// invalid reports a request that the server refused as it stands. The client has no code for that.
func invalid(err error) bool {
	return status.Code(err) == codes.InvalidArgument
}

// noSuchStream tells the leader's word for an empty stream from a call that failed with the status NotFound, as one
// to a follower does. The client gives both the same code.
func noSuchStream(err error) bool {
	return hasCode(err, client.ErrorCodeResourceNotFound) && status.Code(err) != codes.NotFound
}

// brief drops the layers that the client wraps around a gRPC status.
func brief(err error) error {
	var failure interface{ GRPCStatus() *status.Status }
	if errors.As(err, &failure) {
		return fmt.Errorf("%s: %s", failure.GRPCStatus().Code(), failure.GRPCStatus().Message())
	}
	return err
}

func damaged(stream events.Stream) error {
	return fmt.Errorf("%w: events of the stream %s were deleted in EventStoreDB; restore it from a backup",
		events.ErrUnreadable, stream)
}

func (s *Store) failed(action string, err error) error {
	return fmt.Errorf("%s EventStoreDB at %s: %w", action, s.hosts, err)
}
