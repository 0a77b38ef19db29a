package input

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const (
	maxNameBytes     = domain.MaxNameBytes
	maxMetadataBytes = 1024
	maxHoldSeconds   = 365 * 24 * 60 * 60
	// maxExtendedSeconds is the default of max_hold_seconds for the longest hold.
	maxExtendedSeconds = 3 * maxHoldSeconds

	defaultSegments     = 10
	defaultPerUserLimit = 1
	defaultHoldSeconds  = 300
)

var termsFields = []string{
	"stock", "items", "name", "metadata", "segments", "per_user_limit", "limits", "hold_seconds", "max_hold_seconds",
	"starts_at", "early_starts_at", "ends_at", "waiting_list", "draw_opens_at", "draw_beacon", "line_hold_seconds", "currency", "price",
}

// Terms reads the terms of a new sale. Two bodies that mean the same give equal terms.
func Terms(body []byte) (*pb.Terms, *pb.Refusal) {
	terms := &pb.Terms{Segments: defaultSegments, PerUserLimit: defaultPerUserLimit, HoldSeconds: defaultHoldSeconds}
	return terms, read(body, func(r *reader) {
		hasStock, hasWaitingList := false, false
		r.given("a sale", termsFields, func(field string) {
			hasStock = hasStock || field == "stock"
			hasWaitingList = hasWaitingList || field == "waiting_list"
			r.term(terms, field)
		})
		if terms.GetDrawOpensAt() != nil {
			if hasWaitingList && !terms.GetWaitingList() {
				r.refuse("draw_opens_at implies waiting_list, which cannot then be false")
			}
			terms.WaitingList = true
		}
		switch hasItems := terms.GetItems() != nil; {
		case hasStock && hasItems:
			r.refuse("items takes the place of stock, which is their sum: leave stock out")
		case !hasStock && !hasItems:
			r.refuse("stock is required, or else items")
		}
	})
}

func (r *reader) term(terms *pb.Terms, field string) {
	switch field {
	case "stock":
		terms.Stock = r.whole(field, 0, domain.MaxStock)
	case "name":
		terms.Name = r.text(field, maxNameBytes)
	case "metadata":
		terms.Metadata = r.metadata()
	case "segments":
		terms.Segments = int32(r.whole(field, 1, events.MaxSegments))
	case "per_user_limit":
		terms.PerUserLimit = r.whole(field, 0, domain.MaxStock)
	case "hold_seconds":
		terms.HoldSeconds = r.whole(field, 1, maxHoldSeconds)
	case "starts_at":
		terms.StartsAt = r.time(field)
	case "ends_at":
		terms.EndsAt = r.time(field)
	case "early_starts_at":
		terms.EarlyStartsAt = r.time(field)
	case "max_hold_seconds":
		terms.MaxHoldSeconds = r.whole(field, 1, maxExtendedSeconds)
	case "items":
		terms.Items, terms.Stock = r.items()
	case "limits":
		terms.Limits = r.limits()
	case "waiting_list":
		terms.WaitingList = r.boolean(field)
	case "draw_opens_at":
		terms.DrawOpensAt = r.time(field)
	case "draw_beacon":
		terms.DrawBeacon = r.boolean(field)
	case "line_hold_seconds":
		terms.LineHoldSeconds = r.whole(field, 1, maxHoldSeconds)
	case "currency":
		terms.Currency = r.currency()
	case "price":
		terms.Price = new(r.money(field, domain.MaxPrice))
	}
}

func (r *reader) metadata() map[string]string {
	if r.json.Next() == jx.Array { // See phpEmptyObject.
		r.check(r.json.Arr(func(*jx.Decoder) error {
			r.refuse("metadata must be an object of strings, not a JSON array")
			r.skip(1)
			return r.syntax
		}))
		return nil
	}
	if !r.expect(jx.Object, "metadata", "an object of strings") {
		return nil
	}
	entries, size := map[string]string{}, 0
	r.check(r.json.Obj(func(_ *jx.Decoder, key string) error {
		if r.broken != nil {
			r.skip(1)
			return r.syntax
		}
		value := r.text(fmt.Sprintf("metadata %.64q", key), maxMetadataBytes)
		_, repeated := entries[key]
		switch size += len(key) + len(value); {
		case size > maxMetadataBytes:
			r.refuse("metadata may hold at most %d bytes of keys and values", maxMetadataBytes)
		case repeated:
			r.refuse("metadata %q is given twice", key)
		case strings.ContainsRune(key, 0) || strings.ContainsRune(key, utf8.RuneError):
			// U+FFFD is what jx makes of half a surrogate pair in a key.
			r.refuse("metadata key %q has a NUL or a broken character", key)
		}
		entries[key] = value
		return r.syntax
	}))
	return entries
}

var (
	itemFields      = []string{"id", "stock", "name", "metadata", "price", "per_user_limit", "starts_at", "ends_at"}
	itemPatchFields = slices.Concat(itemFields, []string{"clear_starts_at", "clear_ends_at"})
	limitFields     = []string{"items", "per_user"}
)

// items reads the items of a new sale, and the sum of their stock.
func (r *reader) items() (items []*pb.Item, stock int64) {
	r.eachItem(1, itemFields, func(item *pb.TermsPatch_ItemPatch) {
		if item.Stock == nil {
			r.refuse("stock is required")
		}
		if stock += item.GetStock(); stock > domain.MaxStock {
			r.refuse("the items' stock adds up to more than %d", domain.MaxStock)
		}
		items = append(items, &pb.Item{
			Id: item.GetId(), Stock: item.GetStock(), Name: item.GetName(), Metadata: item.GetMetadata().GetEntries(), Price: item.Price,
			PerUserLimit: domain.OwnLimit(item.GetPerUserLimit()), StartsAt: item.GetStartsAt().GetTime(), EndsAt: item.GetEndsAt().GetTime(),
		})
	})
	return items, stock
}

func (r *reader) itemPatches() (items []*pb.TermsPatch_ItemPatch) {
	r.eachItem(0, itemPatchFields, func(item *pb.TermsPatch_ItemPatch) { items = append(items, item) })
	return items
}

func (r *reader) eachItem(least int, fields []string, visit func(*pb.TermsPatch_ItemPatch)) {
	seen := map[string]bool{}
	r.list("items", least, domain.MaxItems, func() {
		item := new(pb.TermsPatch_ItemPatch)
		r.changes("an item", fields, func(field string) { r.itemTerm(item, field) }, func(field string) { clearItemTerm(item, field) })
		if item.GetId() == "" {
			r.refuse("id is required")
		} else if seen[item.GetId()] {
			r.refuse("an earlier item has the id %q", item.GetId())
		}
		seen[item.GetId()] = true
		visit(item)
	})
}

func (r *reader) itemTerm(item *pb.TermsPatch_ItemPatch, field string) {
	switch field {
	case "id":
		item.Id = r.itemID(field)
	case "stock":
		item.Stock = new(r.whole(field, 0, domain.MaxStock))
	case "name":
		item.Name = new(r.text(field, maxNameBytes))
	case "metadata":
		item.Metadata = &pb.TermsPatch_Metadata{Entries: r.metadata()}
	case "price":
		item.Price = new(r.money(field, domain.MaxPrice))
	case "per_user_limit":
		item.PerUserLimit = new(r.whole(field, 0, domain.MaxStock))
	case "starts_at":
		item.StartsAt = &pb.TermsPatch_Time{Time: r.time(field)}
	case "ends_at":
		item.EndsAt = &pb.TermsPatch_Time{Time: r.time(field)}
	}
}

func clearItemTerm(item *pb.TermsPatch_ItemPatch, field string) {
	switch field {
	case "starts_at":
		item.StartsAt = new(pb.TermsPatch_Time)
	case "ends_at":
		item.EndsAt = new(pb.TermsPatch_Time)
	}
}

func (r *reader) limits() (limits []*pb.Limit) {
	r.list("limits", 0, domain.MaxLimits, func() {
		limit := new(pb.Limit)
		r.given("a limit", limitFields, func(field string) {
			if field == "per_user" {
				limit.PerUser = r.whole(field, 1, domain.MaxStock)
				return
			}
			named := map[string]bool{}
			r.list(field, 1, domain.MaxItems, func() {
				if id := r.itemID("the id"); !named[id] {
					limit.Items, named[id] = append(limit.Items, id), true
				}
			})
		})
		if limit.GetItems() == nil || limit.GetPerUser() == 0 {
			r.refuse("items and per_user are required")
		}
		limits = append(limits, limit)
	})
	return limits
}

var patchFields = []string{
	"name", "metadata", "starts_at", "ends_at", "paused", "per_user_limit", "hold_seconds", "max_hold_seconds", "early_starts_at",
	"items", "limits", "waiting_list", "draw_opens_at", "draw_beacon", "line_hold_seconds", "currency", "price",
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
		r.changes("a change of terms", patchFields, func(field string) { r.patchTerm(patch, field) }, func(field string) { clearTerm(patch, field) })
	})
}

// changes reads an object of terms. It calls set, which must read one value, for each term that has one, and unset for
// each that is null or whose clear_ field is true.
func (r *reader) changes(what string, fields []string, set, unset func(term string)) {
	var given, cleared []string
	r.object(what, fields, func(field string) {
		switch term, clears := strings.CutPrefix(field, "clear_"); {
		case r.null():
			unset(field)
		case !clears:
			set(field)
			given = append(given, field)
		case r.boolean(field):
			cleared = append(cleared, term)
		}
	})
	for _, term := range cleared {
		if slices.Contains(given, term) {
			r.refuse("%s cannot be both set and cleared", term)
		}
		unset(term)
	}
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
	case "draw_beacon":
		patch.DrawBeacon = new(terms.GetDrawBeacon())
	case "line_hold_seconds":
		patch.LineHoldSeconds = new(terms.GetLineHoldSeconds())
	case "currency":
		patch.Currency = new(terms.GetCurrency())
	case "price":
		patch.Price = terms.Price
	}
}
