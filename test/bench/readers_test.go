package bench

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

var auditedReservations = flag.Int64("reservations", 2*million, "the size of the sale that BenchmarkReaders reads")

const megabyte = 1e6

// BenchmarkReaders weighs what reads a whole sale: the audit, the replay and the exports.
func BenchmarkReaders(b *testing.B) {
	size := *auditedReservations
	b.Run("resident", func(b *testing.B) { weighCommands(b, size) })
	b.Run("live/purchases", func(b *testing.B) {
		weighAudit(b, func(s *stack) {
			s.create(b, "s0", client.Terms{Stock: plenty})
			s.sellInBatches(b, size, 0)
		})
	})
	b.Run("live/draw", func(b *testing.B) {
		weighAudit(b, func(s *stack) {
			d := fillDrop(b, s, size/2)
			d.schedule(b, 0)
			d.awaitWinners(b)
		})
	})
}

// weighAudit compares the most live heap that an audit adds with what the sale itself has added.
func weighAudit(b *testing.B, fill func(*stack)) {
	s := inProcess(b)
	weigh := func() float64 {
		s.awaitOrders(b)
		s.api.Close()
		return liveBytes()
	}
	empty := weigh()
	fill(s)
	filled := weigh()

	most, done := filled, make(chan struct{})
	var scales errgroup.Group
	scales.Go(func() error {
		for {
			select {
			case <-done:
				return nil
			case <-time.After(200 * time.Millisecond):
				most = max(most, liveBytes())
			}
		}
	})
	audit, err := s.api.Audit(b.Context(), "s0")
	close(done)
	require.NoError(b, scales.Wait())
	require.NoError(b, err)
	require.True(b, audit.OK, audit.Findings)
	fmt.Printf("\n%d reservations take %.0f MB of live heap, and their audit at most %.1f MB more: %.3f of the sale's (target: 0.1 or less)\n",
		audit.Reservations, (filled-empty)/megabyte, (most-filled)/megabyte, (most-filled)/(filled-empty))
}

// weighCommands reads a tenth of a sale and then all of it, and at last a log that also has many small sales.
func weighCommands(b *testing.B, size int64) {
	const smallSales = 2000
	s := embedded(b)
	s.create(b, "s0", client.Terms{Stock: plenty})
	for _, more := range []int64{size / 10, size - size/10} {
		s.sellInBatches(b, more, 0)
		s.awaitOrders(b)
		s.restart(b)
		before, spent := s.nodes[0].PeakResident(b), s.cpuSeconds(b)
		fmt.Printf("\nafter %d more reservations and a restart:\n", more)
		s.weighCommand(b, "audit", "--sale", "s0")
		fmt.Printf("  the audit took the node %.1f s of CPU, and its peak from %.0f MB resident to %.0f MB\n",
			s.cpuSeconds(b)-spent, float64(before)/megabyte, float64(s.nodes[0].PeakResident(b))/megabyte)
		s.weighCommand(b, "replay", "--sale", "s0")
		for _, format := range []string{"jsonl", "csv", "parquet"} {
			s.weighCommand(b, "events", "--format", format, "--output", os.DevNull)
		}
	}
	for n := range smallSales {
		s.create(b, fmt.Sprint("small-", n), client.Terms{Stock: 1})
	}
	fmt.Printf("with %d more sales:\n", smallSales)
	s.weighCommand(b, "audit")
}

func (s *stack) cpuSeconds(b *testing.B) float64 {
	process, err := procfs.NewProc(s.nodes[0].PID())
	require.NoError(b, err)
	stat, err := process.Stat()
	require.NoError(b, err)
	return stat.CPUTime()
}

// weighCommand asks for the peak while the command runs, since the one that a child leaves may be its parent's.
func (s *stack) weighCommand(b *testing.B, args ...string) {
	began := time.Now()
	command := rig.Start(b, current(b).Command(b, append(args, "--url", s.nodes[0].URL)...))
	var peak uint64
	for process, err := procfs.NewProc(command.PID()); err == nil && !command.Exited(); time.Sleep(10 * time.Millisecond) {
		if status, err := process.NewStatus(); err == nil {
			peak = max(peak, status.VmHWM)
		}
	}
	require.Zero(b, command.Wait(), command.Output())
	fmt.Printf("  %v: %.0f MB resident, %.1f s\n", args, float64(peak)/megabyte, time.Since(began).Seconds())
}
