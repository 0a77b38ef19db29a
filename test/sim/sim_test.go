package sim

import (
	"flag"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	from  = flag.Uint64("from", 1, "the first seed to play")
	seeds = flag.Uint64("seeds", 1000, "the last seed to play")
	seed  = flag.Uint64("seed", 0, "play only this seed, and print all that happens")
)

var mustHappen = []string{
	"a node starts from a checkpoint", "an agenda recounts a sale", "a buyer's list has several pages", "event: RefusalsCounted",
	"a purge succeeds under faults", "answer: sale_in_use", "answer: gone",
	"a hold is paid in a recovery, after its time", "a purchase is made good, while entries wait true", "a purchase is made good, while entries wait false",
	"event: StreamFenced", "answer: log_damaged", "answer: too_many_holds",
	"mistake: idempotency_key_reused", "mistake: reference_mismatch", "mistake: invalid_request", "mistake: sale_exists",
	"append refused by the fence", "append refused by its guard",
	"answer: ok", "answer: sold_out", "answer: limit_reached", "answer: paused", "answer: hold_expired",
	"answer: insufficient_stock", "answer: busy", "answer: outcome_unknown", "answer: invalid_request",
	"refused change: sold_out", "refused change: limit_reached", "refused change: paused", "refused change: hold_expired",
	"refused change: wrong_status", "refused change: invalid_request", "refused change: busy", "refused confirm: busy",
	"refused refund: exceeds_order", "refused refund: idempotency_key_reused", "refused refund: invalid_request", "refused refund: wrong_status",
	"event: StockReserved, several lines", "event: StockReserved, of an added item",
	"event: ReservationChanged", "event: ReservationRetaken, after a failure false, with a charge false",
	"event: UnitsRefunded, part true, restock true", "event: UnitsRefunded, part true, restock false",
	"event: UnitsRefunded, part false, restock true", "event: UnitsRefunded, part false, restock false",
	"event: RetakeRuledOut, sold_out", "event: RetakeRuledOut, limit_reached", "event: RetakeRuledOut, refunded",
	"answer: not_started", "answer: ended", "refused patch: already_drawn", "event: StockReserved, early", "event: SaleDrawn",
	"event: LineJoined, draw true", "event: LineJoined, draw false", "event: LineLeft, cancelled", "event: LineLeft, unserved",
	"an entry has a weight", "a draw is postponed after its time", "a draw is created too late",
	"event: StockReserved, served, draw true", "event: StockReserved, served, draw false",
	"an entry passes one that does not fit", "an outsider passes an entry that does not fit", "a grant names an entry that has left",
	"a front is cut off, after 16 entries or more true", "a front is cut off, after 16 entries or more false",
	"a draw, again true, by beacon false, after an upgrade false", "a draw, again true, by beacon true, after an upgrade false",
	"a draw, again true, by beacon false, after an upgrade true", "a round is answered: invalid_request",
	"a changed hold keeps an earlier price", "a precondition is met", "a precondition refuses a cancel", "a precondition refuses a refund",
	"event: ItemsListed", "event: ItemsChanged", "a segment reads a new list", "a change of items that was broken off is passed over",
	"a crash in the middle of a list, changing false", "a crash in the middle of a list, changing true",
	"an item's own terms refuse: limit_reached", "an item's own terms refuse: not_started", "an item's own terms refuse: ended",
	"an entry waits for its item's start",
	"event: ReservationConfirmed, charge none", "event: ReservationConfirmed, charge accepted",
	"event: ReservationConfirmed, charge refunded in part", "event: ReservationConfirmed, charge refunded",
	"event: ReservationRetaken, after a failure false, with a charge true", "event: ReservationRetaken, after a failure true, with a charge true",
	"event: ReservationReleased, cancelled, by a notice true", "event: ReservationReleased, refunded, by a notice true",
	"event: ChargeRecorded, none to accepted", "event: ChargeRecorded, accepted to refunded in part",
	"event: ChargeRecorded, accepted to refunded", "event: ChargeRecorded, refunded in part to refunded",
	"event: ChargeRecorded, none to to_return payment_mismatch", "event: ChargeRecorded, none to to_return reference_mismatch",
	"event: ChargeRecorded, none to to_return hold_expired", "event: ChargeRecorded, none to to_return wrong_status",
	"event: ChargeRecorded, accepted to to_return payment_mismatch",
	"event: ChargeRecorded, to_return reference_mismatch to to_return reference_mismatch",
	"event: ChargeRecorded, to_return reference_mismatch to returned reference_mismatch",
	"event: ChargeRecorded, none to returned", "event: ChargeRecorded, none to returned reference_mismatch",
	"event: ChargeRecorded, returned to refunded", "event: ChargeRecorded, returned to to_return wrong_status",
	"refused paid: payment_mismatch", "refused paid: reference_mismatch", "refused paid: hold_expired", "refused paid: wrong_status",
	"refused confirm: payment_mismatch", "refused confirm: reference_mismatch",
	"refused refunded: reference_mismatch", "refused refunded: invalid_request",
}

func TestPromises(t *testing.T) {
	if *seed != 0 {
		require.NoError(t, Run(*seed, t.Output()).Violation)
		return
	}
	var (
		last    atomic.Uint64
		players sync.WaitGroup
		mu      sync.Mutex
		counts  = map[string]int{}
	)
	last.Store(*from - 1)
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // The live heap is tiny.
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for seed := last.Add(1); seed <= *seeds && !t.Failed(); seed = last.Add(1) {
				result := Run(seed, nil)
				if result.Violation != nil {
					t.Errorf("%v\nreplay with: go test ./test/sim -run TestPromises -seed %d", result.Violation, seed)
				}
				mu.Lock()
				for what, n := range result.Counts {
					counts[what] += n
				}
				mu.Unlock()
			}
		})
	}
	players.Wait()
	if t.Failed() {
		return
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%10d %s", counts[what], what)
	}
	for _, what := range slices.Concat(faultNames[:], mustHappen) {
		assert.Positive(t, counts[what], "the seeds never led to %q", what)
	}
}

// A change to what the simulator draws gives these seeds other runs. They can go then, since the long run covers their kind.
func TestSeedsThatOnlyALongRunFound(t *testing.T) {
	for _, seed := range []uint64{7200, 15947, 52663, 83907, 107798, 421622} {
		assert.NoError(t, Run(seed, nil).Violation, "seed %d", seed)
	}
	assert.Positive(t, Run(421622, nil).Counts["the log loses a purge"])
}

func TestASeedReplaysExactly(t *testing.T) {
	digests := map[uint64]bool{}
	for seed := range uint64(30) {
		first := Run(seed, nil)
		require.Equal(t, first, Run(seed, nil))
		digests[first.Digest] = true
	}
	require.Len(t, digests, 30)
}
