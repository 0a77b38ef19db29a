package machine

import (
	"slices"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// A promoted standby or a restored backup can lack the end of any stream. So every message between actors names its
// sender's last durable event, and the receiver's next append holds only if that event is still in the log.

// receipts is what an activation has heard from other actors.
type receipts struct {
	// own names this activation in its receipts.
	own uint64
	// last is by sender.
	last map[events.Stream]heard
	// unchecked has the events that the next append must need.
	unchecked []events.Ref
}

type heard struct {
	events.Ref
	activation uint64
}

// receipt names the last durable event. An embedded log needs none, since it cannot go back while its node runs.
func (j *journal) receipt() *pb.Receipt {
	if !j.shared || j.durable == events.NoStream {
		return nil
	}
	id := j.durableID
	return &pb.Receipt{Revision: int64(j.durable), EventId: id[:], Segment: int32(j.stream.Segment), Activation: j.receipts.own}
}

// need has the next append hold only if an event that was read from another stream is still there.
func (j *journal) need(ref events.Ref) {
	if j.shared {
		j.receipts.unchecked = append(j.receipts.unchecked, ref)
	}
}

// takeReceipt skips one that an earlier receipt implies, and drops one that it implies itself. Only receipts of one
// activation imply each other: the next may have loaded a log that had lost the last one's events.
func (j *journal) takeReceipt(receipt *pb.Receipt) {
	if receipt == nil {
		return
	}
	ref := events.Ref{Stream: events.SaleStream(j.stream.Sale), Revision: events.Revision(receipt.GetRevision())}
	copy(ref.ID[:], receipt.GetEventId())
	if j.stream.Kind == events.KindSale {
		ref.Stream = events.SegmentStream(j.stream.Sale, int(receipt.GetSegment()))
	}
	r := &j.receipts
	last, known := r.last[ref.Stream]
	sameActivation := known && last.activation == receipt.GetActivation()
	if last.Ref == ref || sameActivation && ref.Revision < last.Revision {
		return
	}
	if sameActivation {
		r.unchecked = slices.DeleteFunc(r.unchecked, func(earlier events.Ref) bool { return earlier == last.Ref })
	}
	if r.last == nil {
		r.last = map[events.Stream]heard{}
	}
	r.last[ref.Stream], r.unchecked = heard{ref, receipt.GetActivation()}, append(r.unchecked, ref)
}
