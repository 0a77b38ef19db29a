package rules

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// NoSale answers a request about a sale that was never created.
func NoSale(id string) *pb.Refusal {
	return pb.Refuse(pb.Refusal_not_found, "there is no sale %q", id)
}

func invalid(format string, args ...any) *pb.Refusal {
	return pb.Refuse(pb.Refusal_invalid_request, format, args...)
}

// DecideCreate opens the sale. For the terms that it was opened with, it returns neither an event nor a refusal.
func (s *Sale) DecideCreate(requested *pb.Terms) (*pb.SaleCreated, *pb.Refusal) {
	terms := proto.CloneOf(requested)
	terms.Version, terms.WaitingList = 1, terms.GetWaitingList() || terms.GetDrawOpensAt() != nil
	noteWaitingList(terms)
	switch {
	case s.opening == nil:
		refusal := cmp.Or(checkWindow(terms), checkEarlyAccess(terms), checkBeforeStart(terms, "draw_opens_at", terms.GetDrawOpensAt()), checkTerms(terms))
		if refusal != nil {
			return nil, refusal
		}
		return &pb.SaleCreated{Terms: terms}, nil
	case proto.Equal(withDefaults(terms), withDefaults(s.opening)):
		return nil, nil
	default:
		return nil, pb.Refuse(pb.Refusal_sale_exists, "sale %q was created with other terms", s.id)
	}
}

// withDefaults spells out the terms whose default is another term's value.
func withDefaults(terms *pb.Terms) *pb.Terms {
	full := proto.CloneOf(terms)
	full.MaxHoldSeconds, full.LineHoldSeconds = domain.LongestHoldSeconds(terms), domain.ServedHoldSeconds(terms)
	return full
}

// DecidePatch changes the terms. For a patch that changes nothing, it returns neither an event nor a refusal.
func (s *Sale) DecidePatch(patch *pb.TermsPatch) (*pb.SaleTermsChanged, *pb.Refusal) {
	if s.patches[patch.GetCommandId()] {
		return nil, nil
	}
	terms := proto.CloneOf(s.terms)
	patchValues(terms, patch)
	badTimes := patchTimes(terms, patch)
	if refusal := cmp.Or(patchWaitingList(terms, s.terms, patch), badTimes, patchPrices(terms, patch), patchItems(terms, patch.GetItems())); refusal != nil {
		return nil, refusal
	}
	if refusal := checkTerms(terms); refusal != nil || proto.Equal(terms, s.terms) {
		return nil, refusal
	}
	terms.Version++
	return &pb.SaleTermsChanged{Terms: terms, CommandId: patch.CommandId}, nil
}

func setIfGiven[T string | bool | int64](term, given *T) {
	if given != nil {
		*term = *given
	}
}

func patchValues(terms *pb.Terms, patch *pb.TermsPatch) {
	setIfGiven(&terms.Name, patch.Name)
	setIfGiven(&terms.Paused, patch.Paused)
	setIfGiven(&terms.PerUserLimit, patch.PerUserLimit)
	setIfGiven(&terms.HoldSeconds, patch.HoldSeconds)
	setIfGiven(&terms.MaxHoldSeconds, patch.MaxHoldSeconds)
	if patch.Metadata != nil {
		terms.Metadata = patch.GetMetadata().GetEntries()
	}
	if patch.Limits != nil {
		terms.Limits = patch.GetLimits().GetLimits()
	}
}

// patchTimes checks only the times that the patch bears on: a sale that was ended before its start can still be renamed.
func patchTimes(terms *pb.Terms, patch *pb.TermsPatch) (refusal *pb.Refusal) {
	if end := patch.GetEndsAt().GetTime(); patch.GetEnd() {
		if domain.StateAt(terms, end.AsTime()) != pb.Stock_ended {
			terms.EndsAt = end
		}
		terms.Ended = true
		return nil
	}
	if patch.StartsAt != nil {
		if terms.StartsAt = patch.GetStartsAt().GetTime(); terms.GetStartsAt() == nil {
			terms.EarlyStartsAt = nil // The sale is open to all.
		}
	}
	if end := patch.GetEndsAt().GetTime(); patch.EndsAt != nil && !proto.Equal(end, terms.GetEndsAt()) {
		terms.EndsAt, terms.Ended = end, false
	}
	if patch.EarlyStartsAt != nil {
		terms.EarlyStartsAt = patch.GetEarlyStartsAt().GetTime()
	}
	if patch.StartsAt != nil || patch.EndsAt != nil {
		refusal = checkWindow(terms)
	}
	if patch.GetStartsAt().GetTime() != nil || patch.EarlyStartsAt != nil {
		refusal = cmp.Or(refusal, checkEarlyAccess(terms))
	}
	return refusal
}

func patchItems(terms *pb.Terms, patches []*pb.TermsPatch_ItemPatch) *pb.Refusal {
	if len(patches) > 0 && len(terms.GetItems()) == 0 {
		return invalid("items cannot be added to a sale that was created with stock in their place")
	}
	for i, patch := range patches {
		index := slices.IndexFunc(terms.GetItems(), func(item *pb.Item) bool { return item.GetId() == patch.GetId() })
		if index < 0 {
			index, terms.Items = len(terms.GetItems()), append(terms.Items, &pb.Item{Id: patch.GetId()})
		}
		item := terms.GetItems()[index]
		if patch.Stock != nil && patch.GetStock() != item.GetStock() {
			return invalid("items[%d].stock cannot be set by a change of terms; send an adjustment for item %q", i, item.GetId())
		}
		setIfGiven(&item.Name, patch.Name)
		item.Price = cmp.Or(patch.Price, item.Price)
		if patch.Metadata != nil {
			item.Metadata = patch.GetMetadata().GetEntries()
		}
	}
	return nil
}

func checkWindow(terms *pb.Terms) *pb.Refusal {
	starts, ends := terms.GetStartsAt(), terms.GetEndsAt()
	if starts == nil || ends == nil || ends.AsTime().After(starts.AsTime()) {
		return nil
	}
	return invalid("ends_at (%s) must be after starts_at (%s)", events.FormatTime(ends.AsTime()), events.FormatTime(starts.AsTime()))
}

func checkEarlyAccess(terms *pb.Terms) *pb.Refusal {
	return checkBeforeStart(terms, "early_starts_at", terms.GetEarlyStartsAt())
}

func checkBeforeStart(terms *pb.Terms, name string, opens *timestamppb.Timestamp) *pb.Refusal {
	switch starts := terms.GetStartsAt(); {
	case opens == nil:
		return nil
	case starts == nil:
		return invalid("%s needs a starts_at", name)
	case !opens.AsTime().Before(starts.AsTime()):
		return invalid("%s (%s) must be before starts_at (%s)", name, events.FormatTime(opens.AsTime()), events.FormatTime(starts.AsTime()))
	default:
		return nil
	}
}

// maxTermsBytes leaves an append room for what an event has beside its terms.
const maxTermsBytes = events.MaxAppendBytes - 1<<10

func checkTerms(terms *pb.Terms) *pb.Refusal {
	if count := len(terms.GetItems()); count > domain.MaxItems {
		return invalid("the sale would have %d items, and the most is %d", count, domain.MaxItems)
	}
	items := domain.ItemsOf(terms)
	for i, limit := range terms.GetLimits() {
		for j, id := range limit.GetItems() {
			if _, found := items.Place(id); !found {
				return noSuchItem(items, fmt.Sprintf("limits[%d].items[%d]", i, j), id)
			}
		}
	}
	if domain.LongestHoldSeconds(terms) < terms.GetHoldSeconds() {
		return invalid("max_hold_seconds (%d) must be at least hold_seconds (%d)", terms.GetMaxHoldSeconds(), terms.GetHoldSeconds())
	}
	if size := events.SizeBound(events.Event{Payload: &pb.SaleCreated{Terms: terms}}); size > maxTermsBytes {
		return invalid("the terms would take %d bytes, and the most is %d; shorten the items' names or metadata, or the limits", size, maxTermsBytes)
	}
	return checkPrices(terms)
}

// TermsForSegments leaves out the items' names and metadata, which every segment would log with every change.
func (s *Sale) TermsForSegments() *pb.Terms {
	terms := proto.CloneOf(s.terms)
	for _, item := range terms.GetItems() {
		item.Name, item.Metadata = "", nil
	}
	return terms
}

// DecideAdopt takes on terms that are newer than the segment's. It is nil for any others.
func (s *Segment) DecideAdopt(terms *pb.Terms) *pb.TermsAdopted {
	if terms.GetVersion() <= s.terms.GetVersion() {
		return nil
	}
	return &pb.TermsAdopted{Terms: terms}
}
