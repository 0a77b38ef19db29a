// Package bench measures flashsale beside its last release and its rivals. It has only benchmarks; docs/maintainers/benchmarks.md
// has the method.
package bench

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

var (
	rounds        = flag.Int("rounds", 5, "how often each entrant runs")
	seconds       = flag.Int("seconds", 0, "how long a run lasts, in place of each benchmark's own length")
	longSeconds   = flag.Int("long", 40, "how many seconds a long peak lasts")
	contenders    = flag.String("contenders", "current,release,redis", "who runs in Targets and Untuned")
	audits        = flag.Bool("audit", true, "audit this checkout once in each row of Targets and Untuned")
	currentBinary = flag.String("current", "", "a built flashsale to measure, in place of this checkout")
	releaseBinary = flag.String("release", "", "a built flashsale to compare with, in place of the last release")
)

const plenty = 1_000_000_000

func TestMain(m *testing.M) {
	delaySyncsIfAsked()
	// The rivals' gateways run in this process, and get the collector settings of a node.
	ballast := make([]byte, 128<<20)
	debug.SetGCPercent(50)
	code := m.Run()
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

// lasting is the seconds of a run, unless the flag overrides them.
func lasting(usual int) int { return cmp.Or(*seconds, usual) }

func current(b *testing.B) rig.Program { return program(b, currentBinary, rig.Binary) }

func release(b *testing.B) rig.Program { return program(b, releaseBinary, rig.Format2.Binary) }

func program(b *testing.B, path *string, build func(testing.TB) string) rig.Program {
	if *path == "" {
		*path = build(b)
	}
	absolute, err := filepath.Abs(*path)
	require.NoError(b, err)
	return rig.Program(absolute)
}
