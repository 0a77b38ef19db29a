package actors

import (
	pb "flashsale/proto/flashsale/v1"
)

// lane is a part of an actor's mailbox with a bound of its own, so that a crowd of losers cannot keep out those
// who pay. A request takes up room from its arrival to its answer, which covers waiting for stock and for the log.
type lane int

const (
	lanePurchases lane = iota
	laneSteps
	laneActors
	laneCount
)

var lanes = [laneCount]struct {
	name  string
	bound int64
	full  *pb.Reply
}{
	lanePurchases: {"purchases", 16384, busy("too many purchases are waiting")},
	laneSteps:     {"steps", 8192, busy("too many requests are waiting")},
	laneActors:    {"actors", 4096, busy("too many messages between actors are waiting")},
}

func busy(detail string) *pb.Reply {
	return &pb.Reply{Refusal: &pb.Refusal{Code: pb.Refusal_busy, Detail: detail}}
}

func laneOf(request *pb.Request) (l lane, room int64) {
	switch kind := request.GetKind().(type) {
	case *pb.Request_Purchases:
		return lanePurchases, max(1, int64(len(kind.Purchases.GetPurchases())))
	case *pb.Request_Ask, *pb.Request_Recall, *pb.Request_Adopt, *pb.Request_Poke:
		return laneActors, 1
	default:
		return laneSteps, 1
	}
}
