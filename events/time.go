package events

import (
	"time"

	"flashsale/events/internal/jsonform"
)

// TimeLayout is how every time is written, in UTC. It has one width, so times sort as text.
const TimeLayout = "2006-01-02T15:04:05.000000Z"

// FormatTime writes t in UTC, in TimeLayout.
func FormatTime(t time.Time) string {
	return string(AppendTime(make([]byte, 0, len(TimeLayout)), t))
}

// AppendTime is FormatTime that appends to dst.
func AppendTime(dst []byte, t time.Time) []byte {
	return jsonform.AppendTime(dst, t)
}
