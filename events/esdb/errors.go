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

func damaged(stream events.Stream) error {
	return fmt.Errorf("%w: events of the stream %s were deleted in EventStoreDB; restore it from a backup",
		events.ErrUnreadable, stream)
}

func (s *Store) failed(action string, err error) error {
	return fmt.Errorf("%s EventStoreDB at %s: %w", action, s.hosts, err)
}
