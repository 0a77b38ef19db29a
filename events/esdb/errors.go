package esdb

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// hasCode unwraps, which the client's FromError does not.
func hasCode(err error, wanted ...client.ErrorCode) bool {
	failure, ok := errors.AsType[*client.Error](err)
	return ok && slices.Contains(wanted, failure.Code())
}

// invalid reports a request that the server refused as it stands. The client has no code for that.
func invalid(err error) bool {
	return status.Code(err) == codes.InvalidArgument || status.Code(err) == codes.OutOfRange
}

// invalidPosition reports a read of $all from an offset where no record begins. The server has no code for that.
func invalidPosition(err error) bool {
	return status.Code(err) == codes.Unknown && strings.Contains(err.Error(), "InvalidPosition")
}

// noSuchStream tells the leader's word for an empty stream from a call that failed with the status NotFound, as one
// to a follower does. The client gives both the same code.
func noSuchStream(err error) bool {
	return hasCode(err, client.ErrorCodeResourceNotFound) && status.Code(err) != codes.NotFound
}

// notLeaderError is a follower's answer to a call that is not the client's.
type notLeaderError struct{ leader string }

func (notLeaderError) Error() string { return "the member is not the leader" }

// redirection replaces the error of a call with a notLeaderError, if its trailers name another member as the leader.
func redirection(err error, trailers metadata.MD) error {
	host, port := trailers.Get("leader-endpoint-host"), trailers.Get("leader-endpoint-port")
	if len(host) == 0 || len(port) == 0 {
		return err
	}
	return notLeaderError{net.JoinHostPort(host[0], port[0])}
}

// denied reports a fault of the credentials, which no other member would judge differently.
func denied(err error) bool {
	return status.Code(err) == codes.Unauthenticated || status.Code(err) == codes.PermissionDenied
}

// unreachable tells a connection that failed from a server that is not ready. gRPC gives both the same code.
func unreachable(err error) bool {
	return status.Code(err) == codes.Unavailable && strings.Contains(err.Error(), "connection error")
}

// explain drops the layers that the client wraps around a failure, and says what to change if a setting is the cause.
func explain(err error) error {
	var failure interface{ GRPCStatus() *status.Status }
	if errors.As(err, &failure) {
		found := failure.GRPCStatus()
		return fmt.Errorf("%s: %s%s", found.Code(), found.Message(), advice(found))
	}
	switch wrapper, ok := errors.AsType[*client.Error](err); {
	case !ok:
		return err
	case wrapper.Code() == client.ErrorCodeNotLeader:
		return notLeaderError{}
	case wrapper.Err() == nil:
		return errors.New("the client gives no reason")
	default:
		return explain(wrapper.Err())
	}
}

func advice(failure *status.Status) string {
	switch message := failure.Message(); {
	case failure.Code() == codes.Unauthenticated:
		return "; check the user and the password in the URL"
	case failure.Code() == codes.PermissionDenied:
		return "; the URL needs the USER:PASSWORD@ of a user in $admins, or of one with the right $r on the stream $all"
	case strings.Contains(message, "server preface"):
		return "; if the server uses TLS, remove tls=false from the URL"
	case strings.Contains(message, "does not look like a TLS handshake"):
		return "; if the server runs in insecure mode, add tls=false to the URL"
	case strings.Contains(message, "unknown authority"):
		return "; name the authority's certificate with tlsCaFile in the URL"
	}
	return ""
}

func (s *Store) failed(action string, err error) error {
	return fmt.Errorf("%s EventStoreDB at %s: %w", action, s.hosts, explain(err))
}
