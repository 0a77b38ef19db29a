//go:build linux

package powercut

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/ledger"
	"flashsale/test/rig"
)

var (
	seed      = flag.Uint64("seed", 1, "chooses the cuts, and what survives them")
	purchases = flag.Int("purchases", 2000, "in the long run")
	cuts      = flag.Int("cuts", 0, "in the long run, and at most in each run with a draw, a catalogue or a recovery; 0 is a few")
)

const sale, purged = "kept", "purged"

// fewCuts is what the long run gets without -cuts.
const fewCuts = 20

func TestAPowerCutAtEverySyncLosesNothing(t *testing.T) {
	rig.Slow(t)
	s := openShop(t)
	s.create(sale)
	s.create(purged)
	for number := range 4 {
		s.buy(sale, number)
	}
	s.buy(purged, 1)
	s.awaitViews(purged)
	s.purge(purged)
	s.rebuild("orders")
	s.buy(sale, 4)
	s.awaitViews(sale)
	s.stop()
	s.start()
	s.buy(sale, 5)
	s.stop()

	s.record.cutAt(t, s.record.syncs(0), lostOrTorn, s.recoverFrom)
}

func TestPowerCutsInALongRunLoseNothing(t *testing.T) {
	rig.Slow(t)
	s := openShop(t)
	s.create(sale)
	began := s.record.length()
	var buyers sync.WaitGroup
	var last atomic.Int64
	for range 4 {
		buyers.Go(func() {
			for number := int(last.Add(1)); number <= *purchases && !t.Failed(); number = int(last.Add(1)) {
				s.buy(sale, number)
			}
		})
	}
	buyers.Wait()
	s.awaitViews(sale)
	selling := s.record.length()
	s.stop()

	// Checkpoints are a small part of the record and the riskiest, so half of the cuts fall in them or just after.
	var checkpoints []int
	for i, o := range s.record.operations[:selling] {
		if i > began && o.kind == syncFile && strings.HasSuffix(o.file, ".db") {
			checkpoints = append(checkpoints, i)
		}
	}
	require.NotEmpty(t, checkpoints, "the run is too short for a checkpoint")
	random, points := rand.New(rand.NewPCG(*seed, 1)), []int{}
	for range cmp.Or(*cuts, fewCuts) / 2 {
		points = append(points, began+random.IntN(selling-began), min(selling, checkpoints[random.IntN(len(checkpoints))]+random.IntN(24)-8))
	}
	s.record.cutAt(t, points, func(random *rand.Rand) []float64 { return []float64{tornChance(random)} }, s.recoverFrom)
}

// tornChance is often near 1, since one missing sector among whole commits is harder to notice than many.
func tornChance(random *rand.Rand) float64 {
	return []float64{0.1, 0.5, 0.9, 0.99, 0.999}[random.IntN(5)]
}

// syncs are the points of the record's end, and of its syncs from some operation on.
func (r *record) syncs(from int) []int {
	points := []int{r.length()}
	for i, o := range r.operations[from:] {
		if o.kind == syncFile || o.kind == syncFolder {
			points = append(points, from+i)
		}
	}
	return points
}

// lastCommit is the point just before the event log's latest commit was synced.
func (r *record) lastCommit() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, o := range slices.Backward(r.operations) {
		if o.kind == syncFile && o.file == "events.db-wal" {
			return i
		}
	}
	return 0
}

// cutAtChosen cuts at some chosen points, with all that was unsynced lost. With -cuts it also cuts twice at each sync
// from some operation on, or at a random part of them if there are too many.
func (r *record) cutAtChosen(t *testing.T, chosen []int, from int, check func(t *testing.T, folder string, point int)) {
	r.cutAt(t, chosen, func(*rand.Rand) []float64 { return []float64{0} }, check)
	if *cuts > 0 {
		points := r.syncs(from)
		rand.New(rand.NewPCG(*seed, 2)).Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
		r.cutAt(t, points[:min(len(points), *cuts/2)], lostOrTorn, check)
	}
}

func lostOrTorn(random *rand.Rand) []float64 { return []float64{0, tornChance(random)} }

// cutAt cuts the power just before each of some operations, once for each chance of survival.
func (r *record) cutAt(t *testing.T, points []int, chances func(*rand.Rand) []float64, check func(t *testing.T, folder string, point int)) {
	slices.Sort(points)
	d, done, made, random := newDisk(), 0, 0, rand.New(rand.NewPCG(*seed, 0))
	for _, point := range points {
		for ; done < point; done++ {
			d.apply(r.operations[done])
		}
		for _, chance := range chances(random) {
			if made++; !t.Run(fmt.Sprint(point, " ", chance), func(t *testing.T) { check(t, d.cut(t, chance, random), point) }) {
				return
			}
		}
	}
	t.Logf("%d cuts in %d operations", made, r.length())
}

// reopen starts the binary on what a cut has left, and requires its log to have all that was answered before the cut.
func (s *shop) reopen(t *testing.T, folder string, point int) (*rig.Node, *client.Client, feed) {
	n := rig.Serve(t, "--data", folder)
	api := client.New(n.URL, "")
	t.Cleanup(api.Close)
	t.Cleanup(func() {
		assert.NotRegexp(t, "damaged|rebuilding unasked|folding the stock in memory", n.Output(), "the views should recover without being replaced")
	})
	log, err := api.Events(t.Context(), client.EventQuery{})
	require.NoError(t, err)
	folded := ledger.New()
	found := feed{map[string][]ledger.Order{}, map[[2]string]bool{}, folded.Charges}
	for _, e := range log {
		found.types[[2]string{e.Stream.Sale, e.Type()}] = true
	}
	for _, e := range log {
		if !found.types[[2]string{e.Stream.Sale, "SalePurged"}] {
			id, err := folded.Apply(e)
			require.NoError(t, err)
			found.states[id] = append(found.states[id], folded.Orders[id])
		}
	}
	s.requirePromises(t, found, point)
	return n, api, found
}

func (s *shop) requirePromises(t *testing.T, found feed, point int) {
	for _, p := range s.told {
		if p.from <= point {
			require.NoError(t, p.check(found))
		}
	}
}

func (s *shop) recoverFrom(t *testing.T, folder string, point int) {
	// Cuts often leave the same files. The binary has recovered from those already, but more may have been promised since.
	files := digest(t, folder)
	if found, seen := s.recovered[files]; seen {
		s.requirePromises(t, found, point)
		return
	}
	_, api, found := s.reopen(t, folder, point)
	s.recovered[files] = found
	after := &shop{t: t, api: api, record: new(record)}
	after.create(sale) // If it is there, with these terms, that changes nothing.
	after.buy(sale, *purchases*4+3)
	after.awaitViews(sale)
	report, err := api.Audit(t.Context(), sale)
	require.NoError(t, err)
	require.True(t, report.OK, report.Findings)
	switch {
	case found.types[[2]string{purged, "SalePurged"}]:
		after.awaitPurge(purged)
	case found.types[[2]string{purged, "SaleCreated"}]:
		after.awaitViews(purged)
	}
}
