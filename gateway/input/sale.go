package input

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

const (
	maxNameBytes     = 256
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
	"starts_at", "early_starts_at", "ends_at", "waiting_list", "draw_opens_at", "line_hold_seconds",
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
		terms.Stock = r.whole(field, 0, pb.MaxStock)
	case "name":
		terms.Name = r.text(field, maxNameBytes)
	case "metadata":
		terms.Metadata = r.metadata()
	case "segments":
		terms.Segments = int32(r.whole(field, 1, events.MaxSegments))
	case "per_user_limit":
		terms.PerUserLimit = r.whole(field, 0, pb.MaxStock)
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
	case "line_hold_seconds":
		terms.LineHoldSeconds = r.whole(field, 1, maxHoldSeconds)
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

// Adjustment reads a restock or a withdrawal.
func Adjustment(body []byte) (*pb.Adjustment, *pb.Refusal) {
	adjustment := new(pb.Adjustment)
	return adjustment, read(body, func(r *reader) {
		r.object("an adjustment", []string{"delta", "item"}, func(field string) {
			if field == "delta" {
				adjustment.Delta = r.whole(field, -pb.MaxStock, pb.MaxStock)
			} else if !r.null() {
				adjustment.Item = r.itemID(field)
			}
		})
		if adjustment.Delta == 0 {
			r.refuse("delta is required, and must be positive or negative")
		}
	})
}
