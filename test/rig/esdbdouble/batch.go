package esdbdouble

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/EventStore/EventStore-Client-Go/v4/protos/shared"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"

	"flashsale/internal/wait"
)

// batchCall is one call of BatchAppend.
type batchCall struct {
	node *node
	call streams.Streams_BatchAppendServer
	// begun has the appends whose final message is still to come, by correlation id.
	begun map[string]*batchAppend
	// withheld counts the appends that the fault BrokenUnanswered has left open.
	withheld int

	mutex    sync.Mutex
	answers  []*streams.BatchAppendResp
	answered chan struct{}
}

type batchAppend struct {
	appendRequest
	id   *shared.UUID
	size int
}

// BatchAppend checks the user only as the call opens. Like the server's, it stays open when the client stops sending.
func (n *node) BatchAppend(call streams.Streams_BatchAppendServer) error {
	ctx := call.Context()
	n.double.appendCalls.Add(1)
	if err := n.double.authenticate(ctx); err != nil {
		return err
	}
	b := &batchCall{node: n, call: call, begun: map[string]*batchAppend{}, answered: make(chan struct{}, 1)}
	broken := make(chan error, 1)
	go func() {
		if err := b.receive(ctx); !errors.Is(err, io.EOF) {
			broken <- err
		}
	}()
	for {
		select {
		case <-b.answered:
			if err := b.sendAnswers(); err != nil {
				return err
			}
		case err := <-broken:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// sendAnswers sends the newest first, since the server promises no order.
func (b *batchCall) sendAnswers() error {
	b.mutex.Lock()
	answers := b.answers
	b.answers = nil
	b.mutex.Unlock()
	for _, answer := range slices.Backward(answers) {
		if err := b.call.Send(answer); err != nil {
			return err
		}
	}
	return nil
}

func (b *batchCall) receive(ctx context.Context) error {
	for {
		message, err := b.call.Recv()
		if err != nil {
			return err
		}
		if whole := b.gather(message); whole != nil {
			if err := b.serve(ctx, whole); err != nil {
				return err
			}
		}
	}
}

// gather adds a message to its append, and returns the append once that is whole and valid.
func (b *batchCall) gather(message *streams.BatchAppendReq) *batchAppend {
	id := message.GetCorrelationId()
	key, _ := proto.Marshal(id)
	a := b.begun[string(key)]
	delete(b.begun, string(key))
	if options := message.GetOptions(); a == nil && options != nil {
		a = &batchAppend{id: id, appendRequest: appendRequest{stream: string(options.GetStreamIdentifier().GetStreamName())}}
		if refusal := a.expect(options); refusal != nil {
			b.refuse(a, refusal)
			return nil
		}
	}
	if a == nil {
		return nil
	}
	if refusal := a.add(message.GetProposedMessages(), int(b.node.double.maxAppendSize.Load())); refusal != nil {
		b.refuse(a, refusal)
		return nil
	}
	if !message.GetIsFinal() {
		b.begun[string(key)] = a
		return nil
	}
	return a
}

func (a *batchAppend) expect(options *streams.BatchAppendReq_Options) *status.Status {
	switch expected := options.GetExpectedStreamPosition().(type) {
	case *streams.BatchAppendReq_Options_StreamPosition:
		a.expected = int64(expected.StreamPosition)
	case *streams.BatchAppendReq_Options_NoStream:
		a.expected = expectNoStream
	case *streams.BatchAppendReq_Options_Any:
		a.expected = expectAny
	case *streams.BatchAppendReq_Options_StreamExists:
		a.expected = expectExists
	default:
		return badRequest("The expected stream position is not set.")
	}
	switch {
	case options.GetStreamIdentifier() == nil:
		return badRequest("Required field StreamIdentifier not set.")
	case options.GetDeadline() != nil && options.GetDeadline().AsDuration() <= 0:
		return timedOut
	}
	return nil
}

func (a *batchAppend) add(proposed []*streams.BatchAppendReq_ProposedMessage, maxAppendSize int) *status.Status {
	for _, p := range proposed {
		e := &streams.AppendReq_ProposedMessage{Id: p.GetId(), Metadata: p.GetMetadata(), CustomMetadata: p.GetCustomMetadata(), Data: p.GetData()}
		if e.GetMetadata()["type"] == "" || e.GetMetadata()["content-type"] == "" {
			return badRequest("An event has no type or no content type.")
		}
		a.batch, a.size = append(a.batch, e), a.size+sizeOf(e)
	}
	if a.size > maxAppendSize {
		return failure(codes.InvalidArgument, &shared.MaximumAppendSizeExceeded{MaxAppendSize: uint32(maxAppendSize)})
	}
	return nil
}

// serve decides an append. An error ends the whole call.
func (b *batchCall) serve(ctx context.Context, a *batchAppend) error {
	d := b.node.double
	d.calls.Add(1)
	if !d.permits(ctx, Write, a.stream) {
		b.refuse(a, failure(codes.PermissionDenied, new(shared.AccessDenied)))
		return nil
	}
	if err := b.node.admit(ctx); status.Code(err) == codes.Unavailable {
		b.refuse(a, notHandled(status.Convert(err).Message()))
		return nil
	} else if err != nil {
		return err
	}
	d.countAppend(batchMessageCost, len(a.batch))
	if d.isArmed(BrokenUnanswered) {
		return b.withhold(a)
	}
	switch d.strike(batchFaults...) {
	case Busy:
		b.refuse(a, notHandled("Server Is Busy"))
	case AbortedUnwritten:
		b.refuse(a, timedOut)
	case WrittenThenAborted:
		d.decide(a.appendRequest)
		b.refuse(a, timedOut)
	case WrittenThenCut:
		d.decide(a.appendRequest)
		b.node.cut(ctx)
	case WrittenLate:
		context.AfterFunc(ctx, func() { d.decide(a.appendRequest) })
	default:
		if decided := d.decide(a.appendRequest); decided.replicated {
			b.report(a, decided)
		} else {
			go b.report(a, decided)
		}
	}
	return nil
}

func (b *batchCall) withhold(a *batchAppend) error {
	if b.withheld++; b.withheld%2 == 1 {
		b.node.double.decide(a.appendRequest)
	}
	if b.withheld < Unanswered {
		return nil
	}
	b.node.double.strike(BrokenUnanswered)
	return status.Error(codes.Unknown, "Exception was thrown by handler.")
}

// report waits for replication, if the decision needs it.
func (b *batchCall) report(a *batchAppend, decided decision) {
	written := &streams.BatchAppendResp_Success{
		CurrentRevisionOption: &streams.BatchAppendResp_Success_CurrentRevision{CurrentRevision: decided.last.GetStreamRevision()},
		PositionOption: &streams.BatchAppendResp_Success_Position{Position: &shared.AllStreamPosition{
			CommitPosition: decided.last.GetCommitPosition(), PreparePosition: decided.last.GetPreparePosition(),
		}},
	}
	if decided.length == 0 {
		written.CurrentRevisionOption = &streams.BatchAppendResp_Success_NoStream{NoStream: new(emptypb.Empty)}
	}
	switch {
	case decided.verdict == deleted:
		b.refuse(a, failure(codes.NotFound, &shared.StreamDeleted{StreamIdentifier: &shared.StreamIdentifier{StreamName: []byte(a.stream)}}))
	case decided.verdict == wrongVersion:
		b.refuse(a, failure(codes.AlreadyExists, new(shared.WrongExpectedVersion)))
	case b.node.double.awaitReplication(decided) != nil:
		b.refuse(a, timedOut)
	default:
		b.answer(a, &streams.BatchAppendResp{Result: &streams.BatchAppendResp_Success_{Success: written}})
	}
}

func (b *batchCall) refuse(a *batchAppend, refusal *status.Status) {
	b.answer(a, &streams.BatchAppendResp{Result: &streams.BatchAppendResp_Error{Error: refusal.Proto()}})
}

func (b *batchCall) answer(a *batchAppend, answer *streams.BatchAppendResp) {
	answer.CorrelationId, answer.StreamIdentifier = a.id, &shared.StreamIdentifier{StreamName: []byte(a.stream)}
	b.mutex.Lock()
	b.answers = append(b.answers, answer)
	b.mutex.Unlock()
	wait.Signal(b.answered)
}

var timedOut = failure(codes.DeadlineExceeded, new(shared.Timeout))

// failure is an error inside an answer. Its message is the name of its detail.
func failure(code codes.Code, detail proto.Message) *status.Status {
	return withDetail(status.New(code, string(proto.MessageName(detail).Name())), detail)
}

func badRequest(message string) *status.Status {
	return failure(codes.InvalidArgument, &shared.BadRequest{Message: message})
}

// notHandled has the code OK, because the server sets none.
func notHandled(message string) *status.Status {
	return withDetail(status.New(codes.OK, message), new(emptypb.Empty))
}

func withDetail(s *status.Status, detail proto.Message) *status.Status {
	packed, _ := anypb.New(detail)
	described := s.Proto()
	described.Details = append(described.Details, packed)
	return status.FromProto(described)
}
