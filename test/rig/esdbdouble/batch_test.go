package esdbdouble_test

import (
	"context"
	"testing"

	"github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/shared"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"flashsale/test/rig/esdbdouble"
)

func openBatch(ctx context.Context, t *testing.T, address string) (streams.Streams_BatchAppendClient, *grpc.ClientConn) {
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	call, err := streams.NewStreamsClient(connection).BatchAppend(metadata.AppendToOutgoingContext(ctx, "requires-leader", "true"))
	require.NoError(t, err)
	return call, connection
}

// batchOf is an append of an event for each letter to the stream s.
func batchOf(expected uint64, letters string) *streams.BatchAppendReq {
	id := func(id uuid.UUID) *shared.UUID {
		return &shared.UUID{Value: &shared.UUID_String_{String_: id.String()}}
	}
	request := &streams.BatchAppendReq{CorrelationId: id(uuid.New()), IsFinal: true, Options: &streams.BatchAppendReq_Options{
		StreamIdentifier:       &shared.StreamIdentifier{StreamName: []byte("s")},
		ExpectedStreamPosition: &streams.BatchAppendReq_Options_StreamPosition{StreamPosition: expected},
	}}
	for _, e := range named(letters) {
		request.ProposedMessages = append(request.ProposedMessages, &streams.BatchAppendReq_ProposedMessage{
			Id: id(e.EventID), Data: e.Data, Metadata: map[string]string{"type": e.EventType, "content-type": "application/json"},
		})
	}
	return request
}

func exchange(t *testing.T, call streams.Streams_BatchAppendClient, request *streams.BatchAppendReq) *streams.BatchAppendResp {
	t.Helper()
	require.NoError(t, call.Send(request))
	answer, err := call.Recv()
	require.NoError(t, err)
	require.Equal(t, request.GetCorrelationId().GetString_(), answer.GetCorrelationId().GetString_())
	return answer
}

func TestABatchAppendCallOutlivesTheFailuresOfItsAppends(t *testing.T) {
	d := esdbdouble.StartCluster(t, 2)
	c := connect(t, d.Address(0))
	require.NoError(t, write(t.Context(), c, "s", esdb.NoStream{}, "a"))
	call, _ := openBatch(t.Context(), t, d.Address(0))
	requireFailure := func(request *streams.BatchAppendReq, code codes.Code, message string) {
		t.Helper()
		failure := exchange(t, call, request).GetError()
		require.Equal(t, message, failure.GetMessage())
		require.EqualValues(t, code, failure.GetCode())
	}

	first, rest := batchOf(0, "b"), batchOf(0, "c")
	first.IsFinal, rest.CorrelationId, rest.Options = false, first.GetCorrelationId(), nil
	require.NoError(t, call.Send(first))
	requireFailure(batchOf(1, "x"), codes.AlreadyExists, "WrongExpectedVersion") // Nothing is written before the final message.
	require.EqualValues(t, 2, exchange(t, call, rest).GetSuccess().GetCurrentRevision())
	require.EqualValues(t, 1, exchange(t, call, batchOf(0, "b")).GetSuccess().GetCurrentRevision(), "a repeat")

	d.Inject(esdbdouble.Busy, 1)
	requireFailure(batchOf(2, "x"), codes.OK, "Server Is Busy")
	d.Inject(esdbdouble.AbortedUnwritten, 1)
	requireFailure(batchOf(2, "x"), codes.DeadlineExceeded, "Timeout")
	d.SetMaxAppendSize(5)
	requireFailure(batchOf(2, "xy"), codes.InvalidArgument, "MaximumAppendSizeExceeded")
	require.Equal(t, "abc", content(t, c, "s"))
	d.Tombstone("s")
	requireFailure(batchOf(2, "x"), codes.NotFound, "StreamDeleted")
	d.BeginElection()
	requireFailure(batchOf(2, "x"), codes.OK, "Server Is Not Ready")

	d.Elect(1)
	require.NoError(t, call.Send(batchOf(2, "x")))
	_, err := call.Recv()
	require.Equal(t, codes.NotFound, status.Code(err), "a follower ends the whole call")
	require.Equal(t, []string{"not-leader"}, call.Trailer().Get("exception"))
}

func TestALeaderThatShutsDownLeadsUntilItsCallsHaveEnded(t *testing.T) {
	d := esdbdouble.StartCluster(t, 2)
	require.NoError(t, write(t.Context(), connect(t, d.Address(0)), "s", esdb.NoStream{}, "a"))
	ctx, letGo := context.WithCancel(t.Context())
	call, connection := openBatch(ctx, t, d.Address(0))
	require.NotNil(t, exchange(t, call, batchOf(0, "b")).GetSuccess())

	callsEnded := make(chan bool)
	go func() { callsEnded <- d.ShutDown(0) }()
	require.True(t, connection.WaitForStateChange(ctx, connectivity.Ready))
	require.NotNil(t, exchange(t, call, batchOf(1, "c")).GetSuccess())
	require.Zero(t, d.Leader())
	letGo()
	require.True(t, <-callsEnded)
	require.Equal(t, 1, d.Leader())
}
