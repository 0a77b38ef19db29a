package domain

import pb "flashsale/proto/flashsale/v1"

// Lane is a class of requests with bounds of its own, in a mailbox and between nodes, so that a crowd of losers
// cannot keep out those who pay. Earlier lanes are the more urgent.
type Lane int

// The lanes.
const (
	LaneActors Lane = iota
	LaneSteps
	LanePurchases
	LaneCount
)

func (l Lane) String() string {
	return [LaneCount]string{LaneActors: "actors", LaneSteps: "steps", LanePurchases: "purchases"}[l]
}

// LaneOf also says how many commands the request holds.
func LaneOf(request *pb.Request) (lane Lane, commands int64) {
	switch kind := request.GetKind().(type) {
	case *pb.Request_Purchases:
		return LanePurchases, max(1, int64(len(kind.Purchases.GetPurchases())))
	case *pb.Request_Ask, *pb.Request_Recall, *pb.Request_Adopt, *pb.Request_Poke, *pb.Request_WaitingListNews, *pb.Request_CheckFinished, *pb.Request_Forget:
		return LaneActors, 1
	default:
		return LaneSteps, 1
	}
}

// OnlyReads reports whether a request leaves nothing behind, whatever becomes of it.
func OnlyReads(request *pb.Request) bool {
	switch kind := request.GetKind().(type) {
	case *pb.Request_Describe, *pb.Request_BuyerQuery, *pb.Request_ReadDemand:
		return true
	case *pb.Request_Step:
		return kind.Step.GetAction() == pb.Step_read
	default:
		return false
	}
}

// Overwrites reports whether a late copy of a request that has succeeded could undo a later one.
func Overwrites(request *pb.Request) bool {
	return request.GetPatch() != nil || request.GetStep().GetAction() == pb.Step_change
}

// RefusalCodes is above the number of every refusal's code, for counts that are kept by code.
const RefusalCodes = 32

// ShowsThatSaleExists reports whether a purchase can meet this refusal only in a sale that was created.
func ShowsThatSaleExists(refusal *pb.Refusal) bool {
	return !refusal.Transient() && refusal.GetCode() != pb.Refusal_not_found && refusal.GetCode() != pb.Refusal_gone
}

// CountsAsDemand reports whether a purchase that got this code was turned away, as against taken or mistaken.
func CountsAsDemand(code pb.Refusal_Code) bool {
	switch code {
	case pb.Refusal_sold_out, pb.Refusal_limit_reached, pb.Refusal_not_started, pb.Refusal_ended, pb.Refusal_paused,
		pb.Refusal_line_full, pb.Refusal_too_many_holds, pb.Refusal_rate_limited, pb.Refusal_busy, pb.Refusal_outcome_unknown:
		return true
	default:
		return false
	}
}

// ErrGone is the answer to anything about a sale that has been purged.
var ErrGone = pb.Refuse(pb.Refusal_gone, "the sale has been purged, and its id cannot be used again")
