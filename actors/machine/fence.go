package machine

import (
	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// On a shared log, an earlier activation may still have an append on its way. It could land after this one has refused
// the same command, or has found nothing to change. So an activation decides a command only once the stream ends with
// an event of its own, which such an append cannot follow. If another activation later does the same, the check of the
// store before each reply shows it.
//
// An empty stream has no such event for anybody, so there the command's own event can be the first.

// needsFence reports whether a request may not be answered until this activation has appended.
func (j *journal) needsFence(request *pb.Request) bool {
	if !j.shared || j.appended {
		return false
	}
	switch request.GetKind().(type) {
	case *pb.Request_Purchases, *pb.Request_Step, *pb.Request_Patch, *pb.Request_Draw, *pb.Request_Adjustment, *pb.Request_Purge, *pb.Request_CheckFinished:
		return !domain.OnlyReads(request)
	default:
		return false
	}
}

// awaitsFence reports whether a request may not even be decided until then.
func (j *journal) awaitsFence(request *pb.Request) bool {
	return j.durable != events.NoStream && j.needsFence(request)
}

// fence queues a StreamFenced event, unless another event is queued already.
func (j *journal) fence() {
	if j.decided == j.durable && j.failure == nil {
		j.add(events.Stamp(new(pb.StreamFenced), j.host.Now(), j.host.Random(), j.host.Random()))
	}
}
