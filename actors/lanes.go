package actors

import (
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// lanes bound an actor's mailbox. A request takes up room from its arrival to its answer, which covers waiting for
// stock and for the log.
var lanes = [domain.LaneCount]struct {
	bound int64
	full  *pb.Reply
}{
	domain.LanePurchases: {16384, busy("too many purchases are waiting")},
	domain.LaneSteps:     {8192, busy("too many requests are waiting")},
	domain.LaneActors:    {4096, busy("too many messages between actors are waiting")},
}

func busy(detail string) *pb.Reply {
	return &pb.Reply{Refusal: &pb.Refusal{Code: pb.Refusal_busy, Detail: detail}}
}
