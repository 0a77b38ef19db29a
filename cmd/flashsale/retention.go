package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// retention is a duration that may also be whole days. It is never 0, which could mean at once as well as never.
type retention struct{ span time.Duration }

func (r *retention) UnmarshalText(text []byte) (err error) {
	written := strings.TrimSpace(string(text))
	if written == "" { // A variable that is set and empty.
		return nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(written, "d"), 10, 16); err == nil && strings.HasSuffix(written, "d") {
		written = fmt.Sprint(24*days, "h")
	}
	if r.span, err = time.ParseDuration(written); err != nil || r.span <= 0 {
		return fmt.Errorf("%q is not a time above zero, such as 90d or 36h; to keep sales, leave it out", text)
	}
	return nil
}
