package input

import (
	"slices"
	"strings"

	pb "flashsale/proto/flashsale/v1"
)

var patchFields = []string{
	"name", "metadata", "starts_at", "ends_at", "paused", "per_user_limit", "hold_seconds", "max_hold_seconds", "early_starts_at",
	"items", "limits", "waiting_list", "draw_opens_at", "line_hold_seconds",
	"clear_starts_at", "clear_ends_at", "clear_early_starts_at", "clear_max_hold_seconds", "clear_draw_opens_at", "clear_line_hold_seconds",
}

// Patch reads a change of terms. Null clears a term that a sale can be without and leaves any other alone, so that a
// client which sends null for what it has not set never resumes a paused sale. The clear_ fields are for generated
// clients, which are not told of null.
func Patch(body []byte) (*pb.TermsPatch, *pb.Refusal) {
	patch := new(pb.TermsPatch)
	if string(trim(body)) == phpEmptyObject {
		return patch, nil
	}
	return patch, read(body, func(r *reader) {
		var set, cleared []string
		r.object("a change of terms", patchFields, func(field string) {
			switch term, clears := strings.CutPrefix(field, "clear_"); {
			case r.null():
				clearTerm(patch, field)
			case !clears:
				r.patchTerm(patch, field)
				set = append(set, field)
			case r.boolean(field):
				cleared = append(cleared, term)
			}
		})
		for _, term := range cleared {
			if slices.Contains(set, term) {
				r.refuse("%s cannot be both set and cleared", term)
			}
			clearTerm(patch, term)
		}
	})
}

func clearTerm(patch *pb.TermsPatch, field string) {
	switch field {
	case "starts_at":
		patch.StartsAt = new(pb.TermsPatch_Time)
	case "ends_at":
		patch.EndsAt = new(pb.TermsPatch_Time)
	case "early_starts_at":
		patch.EarlyStartsAt = new(pb.TermsPatch_Time)
	case "max_hold_seconds":
		patch.MaxHoldSeconds = new(int64)
	case "limits":
		patch.Limits = new(pb.TermsPatch_Limits)
	case "draw_opens_at":
		patch.DrawOpensAt = new(pb.TermsPatch_Time)
	case "line_hold_seconds":
		patch.LineHoldSeconds = new(int64)
	}
}

func (r *reader) patchTerm(patch *pb.TermsPatch, field string) {
	// What a new sale also takes is read by the same rules.
	var terms pb.Terms
	switch field {
	case "paused":
		patch.Paused = new(r.boolean(field))
	case "items":
		patch.Items = r.itemPatches()
	default:
		r.term(&terms, field)
	}
	switch field {
	case "name":
		patch.Name = new(terms.GetName())
	case "metadata":
		patch.Metadata = &pb.TermsPatch_Metadata{Entries: terms.GetMetadata()}
	case "starts_at":
		patch.StartsAt = &pb.TermsPatch_Time{Time: terms.GetStartsAt()}
	case "ends_at":
		patch.EndsAt = &pb.TermsPatch_Time{Time: terms.GetEndsAt()}
	case "early_starts_at":
		patch.EarlyStartsAt = &pb.TermsPatch_Time{Time: terms.GetEarlyStartsAt()}
	case "per_user_limit":
		patch.PerUserLimit = new(terms.GetPerUserLimit())
	case "hold_seconds":
		patch.HoldSeconds = new(terms.GetHoldSeconds())
	case "max_hold_seconds":
		patch.MaxHoldSeconds = new(terms.GetMaxHoldSeconds())
	case "limits":
		patch.Limits = &pb.TermsPatch_Limits{Limits: terms.GetLimits()}
	case "waiting_list":
		patch.WaitingList = new(terms.GetWaitingList())
	case "draw_opens_at":
		patch.DrawOpensAt = &pb.TermsPatch_Time{Time: terms.GetDrawOpensAt()}
	case "line_hold_seconds":
		patch.LineHoldSeconds = new(terms.GetLineHoldSeconds())
	}
}
