package esdbdouble

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/EventStore/EventStore-Client-Go/v4/protos/shared"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const defaultMaxAppendSize = 1 << 20

var errTimeout = status.Error(codes.Aborted, "Operation timed out")

type appendRequest struct {
	stream   string
	expected int64
	batch    []*streams.AppendReq_ProposedMessage
}

func (n *node) Append(call streams.Streams_AppendServer) error {
	ctx := call.Context()
	n.double.calls.Add(1)
	n.double.appendCalls.Add(1)
	if err := cmp.Or(n.double.authenticate(ctx), n.admit(ctx)); err != nil {
		return err
	}
	request, err := receiveAppend(call, int(n.double.maxAppendSize.Load()))
	if err == nil {
		err = n.double.authorize(ctx, Write, request.stream)
	}
	if err != nil {
		return err
	}
	n.double.countAppend(appendCallCost, len(request.batch))
	fault := n.double.strike(appendFaults...)
	switch fault {
	case AbortedUnwritten:
		return errTimeout
	case WrittenLate:
		<-ctx.Done()
	}
	response, err := n.double.commit(ctx, request)
	switch {
	case fault == WrittenThenAborted, fault == WrittenLate: // A deadline may pass here before it does for the caller.
		return errTimeout
	case fault == WrittenThenCut:
		n.cut(ctx)
		return errTimeout
	case err != nil:
		return err
	}
	return call.SendAndClose(response)
}

func receiveAppend(call streams.Streams_AppendServer, maxAppendSize int) (appendRequest, error) {
	header, err := call.Recv()
	if err != nil {
		return appendRequest{}, err
	}
	options := header.GetOptions()
	request := appendRequest{stream: string(options.GetStreamIdentifier().GetStreamName()), expected: int64(options.GetRevision())}
	switch {
	case options.GetNoStream() != nil:
		request.expected = expectNoStream
	case options.GetAny() != nil:
		request.expected = expectAny
	case options.GetStreamExists() != nil:
		request.expected = expectExists
	}
	for size := 0; ; {
		next, err := call.Recv()
		if errors.Is(err, io.EOF) {
			return request, nil
		}
		if err != nil {
			return request, err
		}
		e := next.GetProposedMessage()
		eventType, typed := e.GetMetadata()["type"]
		switch size += sizeOf(e); {
		case !typed || e.GetMetadata()["content-type"] == "":
			return request, exception(call.Context(), codes.InvalidArgument, "missing-required-metadata-property")
		case eventType == "":
			return request, status.Error(codes.Unknown, "Exception was thrown by handler.")
		case size > maxAppendSize:
			return request, exception(call.Context(), codes.InvalidArgument,
				"maximum-append-size-exceeded", "maximum-append-size", strconv.Itoa(maxAppendSize))
		}
		request.batch = append(request.batch, e)
	}
}

// decision is what has become of an append.
type decision struct {
	verdict verdict
	// length counts the stream's events.
	length int
	// last is the last event written or matched. It is empty if the stream is.
	last       entry
	replicated bool
}

func (d *Double) decide(request appendRequest) decision {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	result, last := d.log.check(request.stream, request.expected, request.batch)
	if result == accepted {
		d.log.write(request.stream, request.batch)
		d.replicate()
	}
	entries := d.log.streams[request.stream].entries
	if result == accepted && len(entries) > 0 {
		last = entries[len(entries)-1]
	}
	return decision{result, len(entries), last, last.index < d.log.indexed}
}

func (d *Double) commit(ctx context.Context, request appendRequest) (*streams.AppendResp, error) {
	decided := d.decide(request)
	switch {
	case decided.verdict == deleted:
		return nil, streamDeleted(ctx, request.stream)
	case decided.verdict == wrongVersion:
		return wrongExpectedVersion(request.expected, decided.length), nil
	case decided.length == 0:
		return success(&streams.AppendResp_Success{
			CurrentRevisionOption: &streams.AppendResp_Success_NoStream{NoStream: new(shared.Empty)},
		}), nil
	}
	return success(&streams.AppendResp_Success{
		CurrentRevisionOption: &streams.AppendResp_Success_CurrentRevision{CurrentRevision: decided.last.GetStreamRevision()},
		PositionOption: &streams.AppendResp_Success_Position{Position: &streams.AppendResp_Position{
			CommitPosition: decided.last.GetCommitPosition(), PreparePosition: decided.last.GetPreparePosition(),
		}},
	}), d.awaitReplication(decided)
}

func (d *Double) awaitReplication(decided decision) error {
	if decided.replicated {
		return nil
	}
	if decided.verdict == repeated {
		time.Sleep(commitTimeout) // The server drops a repeat of what is not yet replicated.
		return errTimeout
	}
	timeout := time.After(commitTimeout)
	for {
		d.mutex.Lock()
		indexed, changed := d.log.indexed, d.changed
		d.mutex.Unlock()
		if decided.last.index < indexed {
			return nil
		}
		select {
		case <-changed:
		case <-timeout:
			return errTimeout
		}
	}
}

func success(result *streams.AppendResp_Success) *streams.AppendResp {
	return &streams.AppendResp{Result: &streams.AppendResp_Success_{Success: result}}
}

func wrongExpectedVersion(expected int64, length int) *streams.AppendResp {
	wrong := new(streams.AppendResp_WrongExpectedVersion)
	wrong.CurrentRevisionOption = &streams.AppendResp_WrongExpectedVersion_CurrentNoStream{CurrentNoStream: new(shared.Empty)}
	if length > 0 {
		wrong.CurrentRevisionOption = &streams.AppendResp_WrongExpectedVersion_CurrentRevision{CurrentRevision: uint64(length - 1)}
	}
	switch expected {
	case expectNoStream:
		wrong.ExpectedRevisionOption = &streams.AppendResp_WrongExpectedVersion_ExpectedNoStream{ExpectedNoStream: new(shared.Empty)}
	case expectAny:
		wrong.ExpectedRevisionOption = &streams.AppendResp_WrongExpectedVersion_ExpectedAny{ExpectedAny: new(shared.Empty)}
	case expectExists:
		wrong.ExpectedRevisionOption = &streams.AppendResp_WrongExpectedVersion_ExpectedStreamExists{ExpectedStreamExists: new(shared.Empty)}
	default:
		wrong.ExpectedRevisionOption = &streams.AppendResp_WrongExpectedVersion_ExpectedRevision{ExpectedRevision: uint64(expected)}
	}
	return &streams.AppendResp{Result: &streams.AppendResp_WrongExpectedVersion_{WrongExpectedVersion: wrong}}
}

func streamDeleted(ctx context.Context, name string) error {
	return exception(ctx, codes.FailedPrecondition, "stream-deleted", "stream-name", name)
}
