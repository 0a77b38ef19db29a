//go:build linux

package chaos

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

var (
	faults = flag.Int("faults", 0, "strike the stacks at least this often together; every fault strikes at least once")
	seed   = flag.Uint64("seed", 1, "chooses the order of the faults, their victims, and what buyers do")
)

func TestChaos(t *testing.T) {
	rig.Slow(t)
	for _, stack := range []struct {
		name   string
		start  func(*testing.T) *site
		faults []fault
		// percent is its share of -faults.
		percent int
	}{
		{"replicated", replicatedSite, replicatedFaults, 35},
		{"asynchronous standby", asynchronousSite, asynchronousFaults, 10},
		{"embedded", embeddedSite, embeddedFaults, 20},
		{"small disk", smallDiskSite, smallDiskFaults, 10},
		{"EventStoreDB double", doubleSite, doubleFaults, 25},
	} {
		t.Run(stack.name, func(t *testing.T) {
			t.Parallel()
			s := stack.start(t)
			defer s.recoveries.Wait()
			s.awaitWhole()
			// So many segments leave no node without one.
			_, _, err := s.nodes[0].api.CreateSale(t.Context(), sale,
				client.Terms{Stock: openingStock, Segments: 32, PerUserLimit: new(int64(buyerLimit)), HoldSeconds: 2})
			require.NoError(t, err)
			s.crowd = startCrowd(s)
			if s.released {
				s.upgrade()
			}
			s.drop = startDrop(s)

			// A run without -faults has the time for draws, catalogues and a recovery on one stack only.
			mixed := *faults > 0 || stack.name == "embedded"
			random, struck := rand.New(rand.NewPCG(*seed, 0)), 0
			var backup *backup
			for round := 1; struck == 0 || struck*100 < *faults*stack.percent; round++ {
				s.recoverFrom(backup)
				// Each backup is of the whole log, so the later rounds have none.
				if backup = nil; mixed && !s.lossy && struck < 64 && slices.Contains([]int{1, 2, 4, 8}, round) {
					backup = s.prepareBackup(round)
				}
				copyAt := random.IntN(len(stack.faults) - 1)
				for n, i := range random.Perm(len(stack.faults)) {
					victim := random.IntN(len(s.nodes))
					strike := func() {
						t.Logf("%s, node %d: %s", time.Now().Format(time.TimeOnly), victim, stack.faults[i].name)
						stack.faults[i].strike(s, s.nodes[victim])
						s.awaitWhole()
					}
					if backup != nil && n == copyAt {
						strike = backup.during(strike)
					}
					if mixed {
						s.strikeAmidDrawAndCatalogue(struck, stack.faults[i].name == kill.name, strike)
					} else {
						s.crowd.awaitSales(t)
						strike()
					}
					struck++
				}
			}
			s.crowd.awaitSales(t)
			s.recoverFrom(backup)
			s.drop.awaitEveryStep()
			s.crowd.stop()
			s.check(struck)
		})
	}
}

// strikeAmidDrawAndCatalogue times a fault so that a draw falls due in it, and a catalogue is being created.
func (s *site) strikeAmidDrawAndCatalogue(number int, kills bool, strike func()) {
	random, sales := rand.New(rand.NewPCG(*seed+2, uint64(number))), s.crowd.sold.Load()
	d := s.openDraw(number, random)
	s.crowd.awaitSalesSince(s.t, sales)
	s.startDraw(d, random)
	if !s.lossy { // The catalogue's checks take every answer to be final.
		// Long lists are costly, and a kill is the fault most likely to leave one half written.
		s.beginCatalogue(number, *faults > 0 && (number%20 == 0 || kills && random.IntN(3) > 0), random)
	}
	d.fault.from = time.Now()
	strike()
	d.fault.to = time.Now()
}
