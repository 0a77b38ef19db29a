package esdbdouble

import (
	"cmp"
	"slices"

	"github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var (
	errCommitBelowPrepare = status.Error(codes.InvalidArgument, "The commit position cannot be less than the prepare position")
	errInvalidPosition    = status.Error(codes.Unknown, "Unexpected ReadAllResult: InvalidPosition")
)

// OnRead has observe called as each read or subscription arrives, which waits for it.
func (d *Double) OnRead(observe func(stream string)) {
	d.onRead.Store(&observe)
}

func (n *node) Read(request *streams.ReadReq, call streams.Streams_ReadServer) error {
	n.double.calls.Add(1)
	name := cmp.Or(string(request.GetOptions().GetStream().GetStreamIdentifier().GetStreamName()), allStream)
	if observe := n.double.onRead.Load(); observe != nil {
		(*observe)(name)
	}
	if err := cmp.Or(n.double.authorize(call.Context(), Read, name), n.admit(call.Context())); err != nil {
		return err
	}
	switch options := request.GetOptions(); {
	case options.GetSubscription() != nil && options.GetAll() != nil:
		return n.subscribe(options, call)
	case options.GetSubscription() != nil:
		return status.Error(codes.Unimplemented, "the double has no subscription to one stream")
	case options.GetCount() == 0:
		return status.Error(codes.Unknown, "Exception was thrown by handler.")
	case options.GetAll() != nil:
		return n.readAll(options, call)
	default:
		return n.readStream(options, call)
	}
}

// view is what this node has of the log, and a channel that closes when there may be more.
func (n *node) view() ([]entry, <-chan struct{}) {
	d := n.double
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.leader != n.index {
		return d.log.all[:n.copied], d.changed
	}
	return d.log.all[:d.log.indexed], d.changed
}

func (n *node) readStream(options *streams.ReadReq_Options, call streams.Streams_ReadServer) error {
	from := options.GetStream()
	name := string(from.GetStreamIdentifier().GetStreamName())
	visible, _ := n.view()
	n.double.mutex.Lock()
	s := n.double.log.streams[name]
	first := s.firstVisible(n.double.log.now())
	n.double.mutex.Unlock()

	end, _ := slices.BinarySearchFunc(s.entries, len(visible), func(e entry, count int) int { return e.index - count })
	switch {
	case s.tombstoned:
		return streamDeleted(call.Context(), name)
	case end == 0, s.softDeleted():
		return call.Send(&streams.ReadResp{Content: &streams.ReadResp_StreamNotFound_{
			StreamNotFound: &streams.ReadResp_StreamNotFound{StreamIdentifier: from.GetStreamIdentifier()},
		}})
	}
	first = min(first, end)
	start := int(min(from.GetRevision(), uint64(end)))
	if from.GetEnd() != nil {
		start = end
	}
	if options.GetReadDirection() == streams.ReadReq_Options_Backwards {
		return n.sendRange(options, call, s.entries[first:max(first, min(start+1, end))])
	}
	return n.sendRange(options, call, s.entries[max(start, first):end])
}

func (n *node) readAll(options *streams.ReadReq_Options, call streams.Streams_ReadServer) error {
	visible, _ := n.view()
	start, err := locate(visible, options.GetAll())
	if err != nil {
		return err
	}
	if options.GetReadDirection() == streams.ReadReq_Options_Backwards {
		return n.sendRange(options, call, visible[:start])
	}
	return n.sendRange(options, call, visible[start:])
}

// locate is the index of the entry at a position. One past the end of the log is no error; one inside a record is.
func locate(visible []entry, from *streams.ReadReq_Options_AllOptions) (int, error) {
	position := from.GetPosition()
	switch {
	case from.GetEnd() != nil:
		return len(visible), nil
	case position.GetCommitPosition() < position.GetPreparePosition():
		return 0, errCommitBelowPrepare
	}
	index, exact := seek(visible, position.GetCommitPosition())
	if !exact && index < len(visible) && position.GetCommitPosition() != 0 {
		return 0, errInvalidPosition
	}
	return index, nil
}

func (n *node) sendRange(options *streams.ReadReq_Options, call streams.Streams_ReadServer, entries []entry) error {
	for i, sent := 0, uint64(0); i < len(entries) && sent < options.GetCount(); i++ {
		e := entries[i]
		if options.GetReadDirection() == streams.ReadReq_Options_Backwards {
			e = entries[len(entries)-1-i]
		}
		if e.scavenged.Load() {
			continue
		}
		if err := n.send(call, e, sent > 0); err != nil {
			return err
		}
		sent++
	}
	return nil
}

func (n *node) send(call streams.Streams_ReadServer, e entry, followsAnother bool) error {
	if followsAnother && e.continues && n.double.strike(DroppedMidAppend) != "" {
		return status.Error(codes.Unavailable, "Server is shutting down")
	}
	n.double.sent.Add(1)
	n.double.charge(sentEventCost)
	return call.Send(&streams.ReadResp{Content: &streams.ReadResp_Event{Event: &streams.ReadResp_ReadEvent{
		Event:    e.ReadResp_ReadEvent_RecordedEvent,
		Position: &streams.ReadResp_ReadEvent_CommitPosition{CommitPosition: e.GetCommitPosition()},
	}}})
}
