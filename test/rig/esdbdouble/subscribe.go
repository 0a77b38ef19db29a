package esdbdouble

import (
	"math"
	"slices"
	"strings"

	"github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// liveBuffer is how many events a subscription can be behind before it goes back to reading the log.
const liveBuffer = 32

type subscription struct {
	node   *node
	call   streams.Streams_ReadServer
	filter *streams.ReadReq_Options_FilterOptions
	// next is the lowest commit position still to be examined.
	next           uint64
	examined, sent int
}

func (n *node) subscribe(options *streams.ReadReq_Options, call streams.Streams_ReadServer) error {
	s := &subscription{node: n, call: call, filter: options.GetFilter()}
	switch {
	case s.filter != nil && s.filter.GetCheckpointIntervalMultiplier() == 0:
		return status.Error(codes.InvalidArgument, "The checkpoint interval multiplier must be positive.")
	case s.filter != nil && len(s.filter.GetStreamIdentifier().GetPrefix()) == 0:
		return status.Error(codes.Unimplemented, "the double filters only by prefixes of stream names")
	}
	visible, changed := n.view()
	start, err := locate(visible, options.GetAll())
	if err != nil {
		return err
	}
	if position := options.GetAll().GetPosition(); position != nil {
		s.next = min(position.GetCommitPosition(), math.MaxInt64) + 1 // Even beyond the end, which skips events.
	} else if start > 0 {
		s.next = visible[start-1].GetCommitPosition() + 1
	}
	err = call.Send(&streams.ReadResp{Content: &streams.ReadResp_Confirmation{
		Confirmation: &streams.ReadResp_SubscriptionConfirmation{SubscriptionId: uuid.NewString()},
	}})
	if err != nil {
		return err
	}
	n.double.subscriptions.Add(1)
	defer n.double.subscriptions.Add(-1)
	for first := true; ; first = false {
		start, _ := seek(visible, s.next)
		if err := s.deliver(visible[start:], first || len(visible)-start > liveBuffer); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-call.Context().Done():
			return call.Context().Err()
		}
		visible, changed = n.view() // On a deposed leader, the subscription stays open and hears nothing.
	}
}

func (s *subscription) deliver(entries []entry, catchingUp bool) error {
	fromStart := s.next == 0
	interval := int(max(s.filter.GetMax(), 1) * s.filter.GetCheckpointIntervalMultiplier())
	for _, e := range entries {
		if s.matches(e) && !e.scavenged.Load() {
			if err := s.node.send(s.call, e, s.sent > 0); err != nil {
				return err
			}
			s.sent++
		}
		s.next = e.GetCommitPosition() + 1
		s.node.double.examined.Add(1)
		if s.examined++; s.filter != nil && s.examined%interval == 0 {
			if err := s.checkpoint(e.GetCommitPosition(), catchingUp); err != nil {
				return err
			}
		}
	}
	if !catchingUp {
		return nil
	}
	var err error
	switch {
	case s.filter == nil:
	case fromStart && s.sent == 0 && s.examined < interval:
		err = s.checkpoint(math.MaxUint64, false) // A fault of servers before 24.10.5.
	default:
		err = s.checkpoint(s.next-1, true)
	}
	if err != nil {
		return err
	}
	return s.call.Send(&streams.ReadResp{Content: &streams.ReadResp_CaughtUp_{CaughtUp: new(streams.ReadResp_CaughtUp)}})
}

func (s *subscription) matches(e entry) bool {
	name := string(e.GetStreamIdentifier().GetStreamName())
	return s.filter == nil || slices.ContainsFunc(s.filter.GetStreamIdentifier().GetPrefix(), func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}

func (s *subscription) checkpoint(position uint64, catchingUp bool) error {
	checkpoint := &streams.ReadResp_Checkpoint{CommitPosition: position, PreparePosition: position}
	if catchingUp {
		checkpoint.PreparePosition = 0
	}
	return s.call.Send(&streams.ReadResp{Content: &streams.ReadResp_Checkpoint_{Checkpoint: checkpoint}})
}
