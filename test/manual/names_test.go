package manual

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryTestThatTheManualNamesExists(t *testing.T) {
	files, pages := readManual(t)
	declared := declaredTests(t, files)
	for _, p := range pages {
		for _, name := range unknownTests(declared, p.text) {
			t.Errorf("%s: there is no %s", p.path, name)
		}
	}
}

func TestUnknownTestsAreFound(t *testing.T) {
	declared := []string{"TestLongName", "BenchmarkLongName"}
	for text, want := range map[string][]string{
		"`TestLongName/case` and BenchmarkLongName. Testing, Benchmarks and Fuzzers.":   nil,
		"go test -run TestLong -bench='^BenchmarkLong'; make bench BENCH=BenchmarkLong": nil,

		"`TestLong`, `BenchmarkLongNames` and `FuzzLongName`": {"TestLong", "BenchmarkLongNames", "FuzzLongName"},
		"go test -run TestShort":                              {"TestShort"},
	} {
		require.Equal(t, want, unknownTests(declared, text), text)
	}
}

const testName = `((?:Test|Benchmark|Fuzz)[A-Z]\w*)`

var (
	declaration = regexp.MustCompile(`(?m)^func ` + testName + `\(`)
	// mention also captures the flag before a name, if the name is a pattern for go test.
	mention = regexp.MustCompile(`((?:-run|-bench|-fuzz|BENCH)[ =]['"^]*)?\b` + testName)
)

func declaredTests(t *testing.T, files fs.FS) (names []string) {
	t.Helper()
	for _, file := range filesEndingIn(t, files, ".", "_test.go") {
		source, err := fs.ReadFile(files, file)
		require.NoError(t, err)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}
	return names
}

// unknownTests lists the tests, benchmarks and fuzzers that a text names and nobody declares. A pattern for go test
// need only be the start of a name.
func unknownTests(declared []string, text string) (unknown []string) {
	for _, match := range mention.FindAllStringSubmatch(text, -1) {
		isPattern, name := match[1] != "", match[2]
		if !slices.ContainsFunc(declared, func(d string) bool { return d == name || isPattern && strings.HasPrefix(d, name) }) {
			unknown = append(unknown, name)
		}
	}
	return unknown
}
