package bench

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"testing"
	"text/tabwriter"

	"github.com/stretchr/testify/require"
)

// figure is a column of a table.
type figure string

const (
	soldRate    figure = "sold/s"
	answerRate  figure = "answers/s"
	median      figure = "median ms"
	p99         figure = "p99 ms"
	stockLag    figure = "stock view behind, ms"
	ordersLag   figure = "orders complete after, s"
	settledRate figure = "settled/s"
	cpuPerSale  figure = "CPU µs"
	busyShare   figure = "busy, %"
)

var columns = []figure{offeredRate, soldRate, answerRate, median, p99, cpuPerSale, sentPerSale, sentToStart, busyShare, stockLag, ordersLag, settledRate, webhookLag, busyMedian, confirmWait, untilReady, untilLoaded, untilPurged, untilReleased, resident, liveHeap,
	elapsed, allocated, residentGain}

type figures map[figure]float64

// entrant is a row of a table. Each run starts from empty stores.
type entrant struct {
	name string
	run  func(b *testing.B) figures
}

// results has each entrant's figures, a round each.
type results map[string][]figures

// takeTurns runs the entrants round after round, so that the machine's moods fall on all alike. Each round begins
// with the next of them.
func takeTurns(b *testing.B, rounds int, entrants []entrant) results {
	r := results{}
	for round := range rounds {
		for turn := range entrants {
			e := entrants[(round+turn)%len(entrants)]
			if !b.Run(fmt.Sprintf("%s/round %d", e.name, round+1), func(b *testing.B) {
				r[e.name] = append(r[e.name], e.run(b))
				b.SkipNow() // The run is over. Otherwise testing would repeat it, and print a line of its own.
			}) {
				b.FailNow()
			}
		}
	}
	return r
}

// race prints a table of every figure.
func race(b *testing.B, entrants ...entrant) results {
	r := takeTurns(b, *rounds, entrants)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	shown := slices.DeleteFunc(slices.Clone(columns), func(f figure) bool {
		return !slices.ContainsFunc(entrants, func(e entrant) bool { return r.median(e.name, f) != 0 })
	})
	fmt.Fprintf(table, "\nMedians of %d rounds\tlowest and highest rate", *rounds)
	for _, f := range shown {
		fmt.Fprintf(table, "\t%s", f)
	}
	for _, e := range entrants {
		fmt.Fprintf(table, "\n%s\t%s", e.name, spread(r[e.name], func(_ int, f figures) float64 { return cmp.Or(f[answerRate], f[soldRate]) }))
		for _, f := range shown {
			fmt.Fprintf(table, "\t%s", rounded(r.median(e.name, f)))
		}
	}
	fmt.Fprint(table, "\n\n")
	require.NoError(b, table.Flush())
	return r
}

func (r results) median(name string, f figure) float64 {
	var values []float64
	for _, round := range r[name] {
		values = append(values, round[f])
	}
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

// over is one entrant's median over another's, with its spread by round. It is 0 if either lacks the figure.
func (r results) over(f figure, name, other string) (ratio float64, byRound string) {
	if r.median(name, f) == 0 || r.median(other, f) == 0 {
		return 0, ""
	}
	return r.median(name, f) / r.median(other, f),
		spread(r[name], func(round int, own figures) float64 { return own[f] / r[other][min(round, len(r[other])-1)][f] })
}

func (r results) ratio(f figure, name, other, target string) {
	if ratio, byRound := r.over(f, name, other); ratio != 0 {
		fmt.Printf("%s, %s over %s: %.2f, by round %s (target: %s)\n", f, name, other, ratio, byRound, target)
	}
}

// spread is the lowest and the highest of a value of each round.
func spread(rounds []figures, of func(round int, f figures) float64) string {
	values := make([]float64, len(rounds))
	for round, f := range rounds {
		values[round] = of(round, f)
	}
	if len(values) == 0 {
		return "-"
	}
	return rounded(slices.Min(values)) + "-" + rounded(slices.Max(values))
}

func rounded(value float64) string {
	switch {
	case value == 0:
		return "-"
	case value < 100:
		return fmt.Sprintf("%.3g", value)
	default:
		return fmt.Sprintf("%.0f", value)
	}
}
