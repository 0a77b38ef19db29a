package input

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/go-faster/jx"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	maxTimeBytes = 128
	timeWanted   = "a time with an offset, such as 2030-01-31T10:00:00+08:00"
)

var (
	// zoneName follows the offset in Java's ZonedDateTime, and in JavaScript's Temporal and Date. The offset decides.
	zoneName = regexp.MustCompile(`(\[[^\]]+\])+$| \(.+\)$`)
	// separateOffset stands after a space. UTC is the only name that it may be: CST, for one, is three zones.
	separateOffset = regexp.MustCompile(` (?:(?:UTC|GMT)?([+-][\d:]+)|UTC|GMT|Z)$`)
	dateAndSpace   = regexp.MustCompile(`^(\d{4}-\d\d-\d\d) `)

	// Package time takes a fraction after the seconds of any layout.
	clockLayouts  = []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "Mon, 2 Jan 2006 15:04:05", "Mon Jan 2 2006 15:04:05"}
	offsetLayouts = []string{"Z07:00", "Z0700", "Z07"}
)

// ParseTime reads RFC 3339, and the other ways in which date libraries write one instant beyond doubt.
// It takes no time that lacks an offset.
func ParseTime(text string) (time.Time, bool) {
	text = zoneName.ReplaceAllString(strings.ToUpper(strings.TrimSpace(text)), "")
	text = dateAndSpace.ReplaceAllString(text, "${1}T")
	if offset := separateOffset.FindStringSubmatch(text); offset != nil {
		text = strings.TrimSuffix(text, offset[0]) + cmp.Or(offset[1], "Z")
	}
	for _, clock := range clockLayouts {
		for _, offset := range offsetLayouts {
			if at, err := time.Parse(clock+offset, text); err == nil {
				return at, true
			}
		}
	}
	return time.Time{}, false
}

// time reads an instant to the microsecond. It is nil for null.
func (r *reader) time(field string) *timestamppb.Timestamp {
	if r.null() {
		return nil
	}
	text := r.timeText(field)
	at, ok := ParseTime(text)
	if !ok {
		r.refuse("%s must be %s, not %q", field, timeWanted, text)
		return nil
	}
	stamp := timestamppb.New(at.Truncate(time.Microsecond))
	if !stamp.IsValid() {
		r.refuse("%s must be in the years 1 to 9999, in UTC", field)
	}
	return stamp
}

var phpTimeFields = []string{"date", "timezone_type", "timezone"}

func (r *reader) timeText(field string) string {
	switch r.json.Next() {
	case jx.String:
		return r.text(field, maxTimeBytes)
	case jx.Object:
		// This is what PHP's json_encode makes of a DateTime.
		parts := map[string]string{}
		r.object(field+", as an object,", phpTimeFields, func(part string) { parts[part] = r.textOrInteger(field, maxTimeBytes) })
		return parts["date"] + " " + parts["timezone"]
	case jx.Number:
		r.refuse("%s must be %s: a number could count seconds or milliseconds", field, timeWanted)
	}
	r.expect(jx.String, field, timeWanted)
	return ""
}
