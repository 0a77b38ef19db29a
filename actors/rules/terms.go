package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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

// DecideCreate opens the sale, or completes a creation that was broken off. For the terms that it was opened with, it returns
// neither an event nor a refusal. Its event has the whole list, and goes through ToLog.
func (s *Sale) DecideCreate(requested *pb.Terms, now time.Time) (*pb.SaleCreated, *pb.Refusal) {
	terms := copyToChange(requested)
	terms.Version, terms.WaitingList = 1, terms.GetWaitingList() || terms.GetDrawOpensAt() != nil
	noteWaitingList(terms)
	if s.opening == nil || s.opening.GetMaxHoldSeconds() != 0 { // Otherwise it may repeat a sale from before that default.
		defaultMaxHold(terms)
	}
	badBeacon := noteBeacon(terms)
	switch begun := s.listing.Terms; {
	case s.opening == nil && begun != nil && !continues(terms, begun):
		return nil, pb.Refuse(pb.Refusal_sale_exists,
			"the creation of sale %q with other terms was broken off; send that request again, or use another id", s.id)
	case s.opening == nil:
		refusal := cmp.Or(checkWindow(terms), checkEarlyAccess(terms), checkDrawOpening(terms), badBeacon, checkTerms(terms, nil))
		if begun == nil {
			refusal = cmp.Or(refusal, s.checkSlips(terms, now))
		}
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

// continues reports whether terms agree with all that the log has of a creation. Nobody has seen the items that it lacks.
func continues(terms, begun *pb.Terms) bool {
	count := len(begun.GetItems())
	return count <= len(terms.GetItems()) && proto.Equal(withDefaults(firstItems(terms, count)), withDefaults(begun))
}

// withDefaults spells out the terms whose default is another term's value. It leaves out the commitment, which no request has.
func withDefaults(terms *pb.Terms) *pb.Terms {
	full := domain.WithList(terms, terms.GetItems(), terms.GetLimits())
	full.MaxHoldSeconds, full.LineHoldSeconds = domain.LongestHoldSeconds(terms), domain.ServedHoldSeconds(terms)
	full.MaxHoldIsDefault, full.Commitment = nil, nil
	return full
}

// defaultMaxHold makes the default of max_hold_seconds three times the longer hold. It spells that out where the longer is
// line_hold_seconds, because in the log an absent max_hold_seconds means three times hold_seconds.
func defaultMaxHold(terms *pb.Terms) {
	if terms.GetMaxHoldIsDefault() {
		terms.MaxHoldSeconds, terms.MaxHoldIsDefault = 0, nil
	}
	if terms.GetMaxHoldSeconds() == 0 && terms.GetLineHoldSeconds() > terms.GetHoldSeconds() {
		terms.MaxHoldSeconds, terms.MaxHoldIsDefault = 3*terms.GetLineHoldSeconds(), new(true)
	}
}

// patchMaxHold leaves the longest hold as it is unless the patch bears on it.
func patchMaxHold(terms, before *pb.Terms, patch *pb.TermsPatch) {
	if patch.MaxHoldSeconds != nil {
		terms.MaxHoldSeconds, terms.MaxHoldIsDefault = patch.GetMaxHoldSeconds(), nil
	}
	if patch.MaxHoldSeconds != nil || terms.GetHoldSeconds() != before.GetHoldSeconds() || terms.GetLineHoldSeconds() != before.GetLineHoldSeconds() {
		defaultMaxHold(terms)
	}
}

// DecidePatch changes the terms. For a patch that changes nothing, it returns neither an event nor a refusal. Its event has
// the whole list, and goes through ToLog.
func (s *Sale) DecidePatch(patch *pb.TermsPatch, now time.Time) (*pb.SaleTermsChanged, *pb.Refusal) {
	if s.patches[patch.GetCommandId()] {
		return nil, nil
	}
	terms := copyToChange(s.terms)
	patchValues(terms, patch)
	badTimes := patchTimes(terms, patch)
	tooLate := patchWaitingList(terms, s.terms, patch)
	patchMaxHold(terms, s.terms, patch)
	if refusal := cmp.Or(tooLate, s.checkSlips(terms, now), checkDrawOpening(terms), badTimes); refusal != nil {
		return nil, refusal
	}
	if refusal := cmp.Or(patchPrices(terms, patch), patchItems(terms, s.items, patch.GetItems()), checkItemEnds(terms, s.terms, now)); refusal != nil {
		return nil, refusal
	}
	if refusal := patchBeacon(terms, s.terms, patch, now); refusal != nil {
		return nil, refusal
	}
	if refusal := checkTerms(terms, s.terms); refusal != nil || sameTerms(terms, s.terms) {
		return nil, refusal
	}
	terms.Version++
	return &pb.SaleTermsChanged{Terms: terms, CommandId: patch.CommandId}, nil
}

// copyToChange shares the list of the terms, whose slices and items must be replaced and not changed.
func copyToChange(terms *pb.Terms) *pb.Terms {
	copied := proto.CloneOf(domain.WithList(terms, nil, nil))
	copied.Items, copied.Limits = terms.GetItems(), terms.GetLimits()
	return copied
}

// sameTerms does not look into a list that both share.
func sameTerms(a, b *pb.Terms) bool {
	return proto.Equal(domain.WithList(a, nil, nil), domain.WithList(b, nil, nil)) && sameLimits(a, b) && changedItems(b.GetItems(), a.GetItems()) == nil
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

func patchItems(terms *pb.Terms, items domain.Items, patches []*pb.TermsPatch_ItemPatch) *pb.Refusal {
	if len(patches) > 0 && len(terms.GetItems()) == 0 {
		return invalid("items cannot be added to a sale that was created with stock in their place")
	}
	if len(patches) > 0 {
		terms.Items = slices.Clone(terms.GetItems())
	}
	added := map[string]int{}
	for i, patch := range patches {
		index, found := items.Place(patch.GetId())
		if !found {
			index, found = added[patch.GetId()]
		}
		if !found {
			index, terms.Items = len(terms.GetItems()), append(terms.Items, &pb.Item{Id: patch.GetId()})
			added[patch.GetId()] = index
		}
		item := proto.CloneOf(terms.GetItems()[index])
		terms.Items[index] = item
		if patch.Stock != nil && patch.GetStock() != item.GetStock() {
			return invalid("items[%d].stock cannot be set by a change of terms; send an adjustment for item %q", i, item.GetId())
		}
		setIfGiven(&item.Name, patch.Name)
		item.Price = cmp.Or(patch.Price, item.Price)
		if patch.Metadata != nil {
			item.Metadata = patch.GetMetadata().GetEntries()
		}
		patchOwnTerms(item, patch)
	}
	return nil
}

// window is the terms of a sale or of an item.
type window interface {
	GetStartsAt() *timestamppb.Timestamp
	GetEndsAt() *timestamppb.Timestamp
}

func checkWindow(terms window) *pb.Refusal {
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

// checkTerms looks at the list only where it may have become wrong since the terms before, which are nil for a new sale.
func checkTerms(terms, before *pb.Terms) *pb.Refusal {
	newItems, newLimits := !domain.SameSlice(terms.GetItems(), before.GetItems()), !domain.SameSlice(terms.GetLimits(), before.GetLimits())
	if newItems || newLimits {
		if refusal := cmp.Or(checkList(terms), checkNewIDs(terms.GetItems(), len(before.GetItems()))); refusal != nil {
			return refusal
		}
	}
	// largest is the least that the event with the terms must carry.
	largest := domain.WithList(terms, nil, nil)
	if newLimits {
		if refusal := checkLimits(terms); refusal != nil {
			return refusal
		}
		largest.Items, largest.Limits = terms.GetItems()[:min(1, len(terms.GetItems()))], terms.GetLimits()
	}
	if domain.LongestHoldSeconds(terms) < terms.GetHoldSeconds() {
		return invalid("max_hold_seconds (%d) must be at least hold_seconds (%d)", terms.GetMaxHoldSeconds(), terms.GetHoldSeconds())
	}
	if size := termsBytes(largest); size > maxTermsBytes {
		return invalid("the terms would take %d bytes, and the most is %d; have the limits name fewer items", size, maxTermsBytes)
	}
	if before != nil && !newItems && (terms.Price == nil) == (before.Price == nil) {
		return nil
	}
	return checkPrices(terms)
}

func checkList(terms *pb.Terms) *pb.Refusal {
	if count := len(terms.GetItems()); count > domain.MaxItems {
		return invalid("the sale would have %d items, and the most is %d", count, domain.MaxItems)
	}
	for _, item := range terms.GetItems() {
		if size := item.SizeVT(); size > maxItemBytes {
			return invalid("item %.128q would take %d bytes, and the most is %d; shorten its name or metadata", item.GetId(), size, maxItemBytes)
		}
		if refusal := checkOwnWindow(item); refusal != nil {
			return refusal
		}
	}
	if size := (&pb.Terms{Items: terms.GetItems(), Limits: terms.GetLimits()}).SizeVT(); size > domain.MaxListBytes {
		return invalid("the items and limits would take %d bytes, and the most is %d; shorten the items' names or metadata", size, domain.MaxListBytes)
	}
	return nil
}

func checkLimits(terms *pb.Terms) *pb.Refusal {
	items := domain.ItemsOf(terms)
	for i, limit := range terms.GetLimits() {
		for j, id := range limit.GetItems() {
			if _, found := items.Place(id); !found {
				return noSuchItem(items, fmt.Sprintf("limits[%d].items[%d]", i, j), id)
			}
		}
	}
	return nil
}
