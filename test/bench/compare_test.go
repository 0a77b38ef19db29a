package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The names that -contenders takes.
const currentName, releaseName, redisName = "current", "release", "redis"

// compare prints one line: each figure that has a target, with its ratios, and then every contender's p99 and CPU.
func compare(b *testing.B, rounds int, want figures, entrants ...entrant) {
	chosen := strings.Split(*contenders, ",")
	require.Subset(b, []string{currentName, releaseName, redisName}, chosen, "-contenders")
	entrants = slices.DeleteFunc(entrants, func(e entrant) bool { return !slices.Contains(chosen, e.name) })
	if len(entrants) == 0 {
		b.Skip("none of the contenders can do this")
	}
	r := takeTurns(b, rounds, entrants)

	var parts []string
	for _, f := range columns {
		if want[f] > 0 {
			parts = append(parts, r.judge(f, want[f]))
		}
	}
	for _, f := range []figure{p99, cpuPerSale} {
		if want[f] == 0 && r.median(entrants[0].name, f) > 0 {
			parts = append(parts, r.sideBySide(f))
		}
	}
	_, row, _ := strings.Cut(b.Name(), "/")
	fmt.Printf("%-24s %s\n", row, strings.Join(parts, " | "))
}

// sideBySide has the medians of this checkout, the release and Redis, in that order.
func (r results) sideBySide(f figure) string {
	text := fmt.Sprintf("%s %s/%s", f, rounded(r.median(currentName, f)), rounded(r.median(releaseName, f)))
	if ofRedis := r.median(redisName, f); ofRedis > 0 {
		text += "/" + rounded(ofRedis)
	}
	if before := r.median(releaseName, f); f == p99 && before > 0 && r.median(currentName, f) > before {
		text += " WORSE"
	}
	return text
}

// judge holds a rate to at least its target, and anything else to at most.
func (r results) judge(f figure, target float64) string {
	isRate := f == soldRate || f == answerRate || f == settledRate
	verdict := func(ratio, target float64, shortfall string) string {
		if ratio == target || (ratio > target) == isRate {
			return "ok"
		}
		return shortfall
	}
	text := r.sideBySide(f)
	if ratio, byRound := r.over(f, currentName, releaseName); ratio > 0 {
		text += fmt.Sprintf(", release x%.2f (%s) want %g %s", ratio, byRound, target, verdict(ratio, target, "MISSED"))
	}
	if ratio, byRound := r.over(f, currentName, redisName); ratio > 0 {
		text += fmt.Sprintf(", redis x%.2f (%s) %s", ratio, byRound, verdict(ratio, 1, "BEHIND"))
	}
	return text
}
