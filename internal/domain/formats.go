package domain

import pb "flashsale/proto/flashsale/v1"

// FormatOf is the lowest format of a log to which this very event may be written.
func FormatOf(payload Payload) int {
	effect := EffectOf(payload)
	return max(EventTypeOf(payload).Format, formatOfTerms(effect.Terms), secondIf(len(effect.Lines) > 0 || len(effect.Order.Metadata) > 0))
}

// FormatForPurchase is FormatFor one purchase. Being early or willing to wait needs nothing: only terms of format 2 give
// either a meaning.
func FormatForPurchase(p *pb.Purchase) int {
	return secondIf(p.GetItem() != "" || len(p.GetLines()) > 0 || len(p.GetMetadata()) > 0)
}

// FormatFor is the lowest format of a log on which a command other than purchases may be sent. A node that knows
// only a lower one would ignore a part of it.
func FormatFor(request *pb.Request) int {
	switch kind := request.GetKind().(type) {
	case *pb.Request_Create:
		return formatOfTerms(kind.Create)
	case *pb.Request_Patch:
		p := kind.Patch
		return secondIf(p.PerUserLimit != nil || p.HoldSeconds != nil || p.GetMaxHoldSeconds() != 0 || p.GetEarlyStartsAt().GetTime() != nil ||
			len(p.GetItems()) > 0 || len(p.GetLimits().GetLimits()) > 0 ||
			p.GetWaitingList() || p.GetDrawOpensAt().GetTime() != nil || p.GetLineHoldSeconds() != 0)
	case *pb.Request_Adjustment:
		return secondIf(kind.Adjustment.GetItem() != "")
	case *pb.Request_Step:
		s := kind.Step
		return secondIf(s.GetAction() > pb.Step_extend || s.GetRetake() || s.GetNoRestock() || s.GetQuantity() != 0 || len(s.GetLines()) > 0)
	case *pb.Request_CountRefusals, *pb.Request_ReadDemand, *pb.Request_Purge:
		return 2
	default:
		return 1
	}
}

func formatOfTerms(t *pb.Terms) int {
	return secondIf(len(t.GetItems()) > 0 || len(t.GetLimits()) > 0 || t.GetMaxHoldSeconds() != 0 || t.GetEarlyStartsAt() != nil ||
		t.GetWaitingList() || t.GetDrawOpensAt() != nil || t.GetLineHoldSeconds() != 0)
}

func secondIf(needed bool) int {
	if needed {
		return 2
	}
	return 1
}
