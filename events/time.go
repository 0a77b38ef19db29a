package events

import "time"

// TimeLayout is how every time is written, in UTC. It has one width, so times sort as text.
const TimeLayout = "2006-01-02T15:04:05.000000Z"

// FormatTime writes t in UTC, in TimeLayout.
func FormatTime(t time.Time) string {
	return string(AppendTime(make([]byte, 0, len(TimeLayout)), t))
}

// AppendTime is FormatTime that appends to dst.
func AppendTime(dst []byte, t time.Time) []byte {
	// Every purchase comes through here, and package time has a fast path for RFC3339 but not for TimeLayout.
	dst = t.UTC().AppendFormat(dst, time.RFC3339)
	dst[len(dst)-1] = '.'
	for unit := 100_000_000; unit >= int(time.Microsecond); unit /= 10 {
		dst = append(dst, byte('0'+t.Nanosecond()/unit%10))
	}
	return append(dst, 'Z')
}
