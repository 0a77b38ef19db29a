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

	defaultSegments     = 10
	defaultPerUserLimit = 1
	defaultHoldSeconds  = 300
)

var (
	termsFields = []string{"stock", "name", "metadata", "segments", "per_user_limit", "hold_seconds", "starts_at", "ends_at"}
	patchFields = []string{"name", "metadata", "starts_at", "ends_at", "paused", "clear_starts_at", "clear_ends_at"}
)

// Terms reads the terms of a new sale. Two bodies that mean the same give equal terms.
func Terms(body []byte) (*pb.Terms, *pb.Refusal) {
	const unset = -1
	terms := &pb.Terms{Stock: unset, Segments: defaultSegments, PerUserLimit: defaultPerUserLimit, HoldSeconds: defaultHoldSeconds}
	return terms, read(body, func(r *reader) {
		r.object("a sale", termsFields, func(field string) {
			if !r.null() {
				r.term(terms, field)
			}
		})
		if terms.Stock == unset {
			r.refuse("stock is required")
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
	}
}

// Patch reads a change of terms. Null clears a time and leaves any other term alone, so that a client which sends
// null for what it has not set never resumes a paused sale. The clear_ fields are for generated clients, which are
// not told of null.
func Patch(body []byte) (*pb.TermsPatch, *pb.Refusal) {
	patch := new(pb.TermsPatch)
	if string(trim(body)) == phpEmptyObject {
		return patch, nil
	}
	return patch, read(body, func(r *reader) {
		var clearStart, clearEnd bool
		r.object("a change of terms", patchFields, func(field string) {
			switch {
			case field == "starts_at":
				patch.StartsAt = &pb.TermsPatch_Time{Time: r.time(field)}
			case field == "ends_at":
				patch.EndsAt = &pb.TermsPatch_Time{Time: r.time(field)}
			case r.null():
			case field == "name":
				patch.Name = new(r.text(field, maxNameBytes))
			case field == "metadata":
				patch.Metadata = &pb.TermsPatch_Metadata{Entries: r.metadata()}
			case field == "paused":
				patch.Paused = new(r.boolean(field))
			case field == "clear_starts_at":
				clearStart = r.boolean(field)
			case field == "clear_ends_at":
				clearEnd = r.boolean(field)
			}
		})
		if clearStart {
			patch.StartsAt = r.cleared("starts_at", patch.StartsAt)
		}
		if clearEnd {
			patch.EndsAt = r.cleared("ends_at", patch.EndsAt)
		}
	})
}

func (r *reader) cleared(field string, given *pb.TermsPatch_Time) *pb.TermsPatch_Time {
	if given.GetTime() != nil {
		r.refuse("%s cannot be both set and cleared", field)
	}
	return new(pb.TermsPatch_Time)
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
		r.object("an adjustment", []string{"delta"}, func(field string) {
			adjustment.Delta = r.whole(field, -pb.MaxStock, pb.MaxStock)
		})
		if adjustment.Delta == 0 {
			r.refuse("delta is required, and must be positive or negative")
		}
	})
}
