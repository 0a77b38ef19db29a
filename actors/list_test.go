package actors

import (
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func longID(index int) string { return fmt.Sprintf("%0*d", domain.MaxItemIDBytes, index) }

// longList has so many items, each with a unit in every segment, and a price.
func longList(items int, segments int32) *pb.Terms {
	terms := &pb.Terms{Stock: int64(items) * int64(segments), Segments: segments, HoldSeconds: 3600, Currency: "EUR"}
	for index := range items {
		terms.Items = append(terms.Items, &pb.Item{Id: longID(index), Stock: int64(segments), Price: new(int64(100))})
	}
	return terms
}

func reprice(items int, price int64) *pb.TermsPatch {
	patch := new(pb.TermsPatch)
	for index := range items {
		patch.Items = append(patch.Items, &pb.TermsPatch_ItemPatch{Id: longID(index), Price: &price})
	}
	return patch
}

func change(t *testing.T, e *Engine, patch *pb.TermsPatch) *pb.Terms {
	t.Helper()
	sale, err := e.ChangeTerms("s", patch)
	require.NoError(t, err)
	return sale.GetTerms()
}

func buyItem(t *testing.T, e *Engine, user string, index int) *pb.Reservation {
	t.Helper()
	outcomes, err := e.Purchase("s", []*pb.Purchase{{UserId: user, Item: longID(index), Quantity: 1}})
	require.NoError(t, err)
	require.Nil(t, outcomes[0].GetRefusal())
	return outcomes[0].GetReservation()
}

// crashAfterOneAppend rejects every append but the next.
func crashAfterOneAppend(store *gatedStore) {
	var seen atomic.Int64
	store.setGate(func() error {
		if seen.Add(1) > 1 {
			return events.ErrBadAppend
		}
		return nil
	})
}

func TestACreationThatWasBrokenOffIsNoSaleUntilARetryCompletesIt(t *testing.T) {
	store, terms := openStore(t), longList(domain.MaxItems, 2)
	require.NoError(t, events.RaiseFormat(t.Context(), store))
	crashAfterOneAppend(store)
	_, _, err := start(t, Config{Store: store}).CreateSale("s", terms)
	require.Equal(t, pb.Refusal_busy, codeOf(err))
	require.Contains(t, eventsIn(t, store), "ItemsListed")
	store.gate.Store(nil)

	e := start(t, Config{Store: store})
	_, err = e.Sale("s")
	require.Equal(t, pb.Refusal_not_found, codeOf(err))
	_, err = e.Purchase("s", []*pb.Purchase{{UserId: "ann", Item: longID(0), Quantity: 1}})
	require.Equal(t, pb.Refusal_not_found, codeOf(err))
	other := proto.CloneOf(terms)
	other.Items[300].Name = "other"
	_, _, err = e.CreateSale("s", other)
	require.Equal(t, pb.Refusal_sale_exists, codeOf(err))

	create(t, e, terms)
	buyItem(t, e, "ann", domain.MaxItems-1)
	sale, created, err := e.CreateSale("s", terms)
	require.NoError(t, err)
	require.False(t, created)
	terms.Version = 1
	require.True(t, proto.Equal(terms, sale.GetTerms()))
}

func TestAChangeOfItemsThatWasBrokenOffChangesNothing(t *testing.T) {
	store := openStore(t)
	first := start(t, Config{Store: store})
	create(t, first, longList(domain.MaxItems, 1))
	crashAfterOneAppend(store)
	_, err := first.ChangeTerms("s", reprice(domain.MaxItems, 200))
	require.Error(t, err)
	require.Contains(t, eventsIn(t, store), "ItemsChanged")
	store.gate.Store(nil)

	e := start(t, Config{Store: store})
	terms := change(t, e, reprice(1, 300))
	require.Equal(t, []int64{300, 100}, []int64{domain.PriceOf(terms, 0), domain.PriceOf(terms, 1)})
	require.EqualValues(t, 100, buyItem(t, e, "ann", 1).GetSubtotal())
}

func TestReservationsKeepTheirItemsAndPricesThroughChangesAndARestart(t *testing.T) {
	onEachKindOfStore(t, func(t *testing.T, store *gatedStore) {
		const items = 600
		first := start(t, Config{Store: store})
		create(t, first, longList(items, 1))
		var held []*pb.Reservation
		for n := range int64(3) {
			change(t, first, reprice(items+int(n), 100+n))
			held = append(held, buyItem(t, first, "ann", items-1-int(n)))
			require.Equal(t, 100+n, held[n].GetSubtotal())
		}
		// The sale logs a change, and no segment hears of it.
		crashAfterOneAppend(store)
		_, err := first.ChangeTerms("s", reprice(items, 500))
		require.Equal(t, pb.Refusal_outcome_unknown, codeOf(err))
		require.NoError(t, first.Close())
		store.gate.Store(nil)

		e := start(t, Config{Store: store})
		require.EqualValues(t, 500, buyItem(t, e, "bob", 0).GetSubtotal(), "a segment that loads takes the list as it now stands")
		for _, r := range held {
			read, err := e.Step(&pb.Step{ReservationId: r.GetId()})
			require.NoError(t, err)
			require.True(t, proto.Equal(r, read), "%v is now %v", r, read)
		}
	})
}

func loggedBytes(t *testing.T, store events.Store) (bytes int) {
	for page, err := range events.ReadAll(t.Context(), store, events.Position{}) {
		require.NoError(t, err)
		for _, e := range page {
			bytes += e.Payload.SizeVT()
		}
	}
	return bytes
}

func memory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

func TestAPauseCostsWhatItDoesWithOneItem(t *testing.T) {
	const pauses, stock = 20, 8 * domain.MaxItems
	pause := func(terms *pb.Terms) (logged int, allocated uint64) {
		store := openStore(t)
		e := start(t, Config{Store: store})
		create(t, e, terms)
		change(t, e, &pb.TermsPatch{Name: new("loads the segments")})
		logged, before := loggedBytes(t, store), memory()
		for n := range pauses {
			change(t, e, &pb.TermsPatch{Paused: new(n%2 == 0)})
		}
		allocated = memory().TotalAlloc - before.TotalAlloc
		return loggedBytes(t, store) - logged, allocated / pauses
	}
	one, many := longList(1, 8), longList(domain.MaxItems, 8)
	one.Stock, one.Items[0].Stock = stock, stock
	many.Limits = slices.Repeat([]*pb.Limit{{Items: []string{longID(0), longID(9999)}, PerUser: 1}}, domain.MaxLimits)
	loggedForOne, allocatedForOne := pause(one)
	loggedForMany, allocatedForMany := pause(many)
	t.Logf("a pause allocates %d bytes with one item, and %d with many", allocatedForOne, allocatedForMany)
	require.Equal(t, loggedForOne, loggedForMany)
	require.Less(t, allocatedForMany, allocatedForOne+8*domain.MaxItems, "less than one copy of the list's pointers")
}

func TestANodesSegmentsShareOneList(t *testing.T) {
	const segments, bytesPerItem = 64, 32
	store := openStore(t)
	e := start(t, Config{Store: store, IdleTime: time.Hour})
	create(t, e, longList(domain.MaxItems, segments))
	before := memory()
	change(t, e, reprice(1, 200))
	grown := int64(memory().HeapAlloc) - int64(before.HeapAlloc)
	t.Logf("%d segments take %d bytes", segments, grown)
	require.Less(t, grown, int64(segments*bytesPerItem*domain.MaxItems), "an id alone takes 128 bytes")
}

func TestRefusalsOfEveryItemAreCounted(t *testing.T) {
	e, terms := start(t, Config{Store: openStore(t), DemandInterval: time.Hour}), longList(domain.MaxItems, 1)
	terms.Paused = true
	create(t, e, terms)
	purchases := make([]*pb.Purchase, domain.MaxItems)
	for index := range purchases {
		purchases[index] = &pb.Purchase{UserId: "ann", Item: longID(index), Quantity: 1}
	}
	_, err := e.Purchase("s", purchases)
	require.NoError(t, err)
	e.logDemand(t.Context())
	demand, err := e.Demand("s")
	require.NoError(t, err)
	require.Equal(t, map[string]int64{"paused": domain.MaxItems}, demand.GetRefusals())
	require.Len(t, demand.GetItems(), domain.MaxItems)
	for _, item := range demand.GetItems() {
		require.EqualValues(t, 1, item.GetRefusals()["paused"], item.GetItem())
	}
}

func TestASegmentSellsNothingByAListThatTheLogHasLost(t *testing.T) {
	store := &forgetfulStore{gatedStore: openStore(t)}
	store.shared = true
	first := start(t, Config{Store: store})
	create(t, first, longList(2, 1))
	change(t, first, reprice(2, 200))
	crashAfterOneAppend(store.gatedStore)
	_, err := first.ChangeTerms("s", reprice(2, 300))
	require.Equal(t, pb.Refusal_outcome_unknown, codeOf(err))
	require.NoError(t, first.Close())
	store.gate.Store(nil)

	// The segment reads the second change for itself, and so has no receipt for it.
	store.lost.Store(new(events.SaleStream("s")))
	e := start(t, Config{Store: store})
	reply, _ := e.attempt(events.SegmentStream("s", 0), purchaseRequest([]*pb.Purchase{{UserId: "ann", Item: longID(0), Quantity: 1}}))
	require.True(t, outcomeOf(reply, 0).GetRefusal().Transient(), "%v", reply)
	require.NotContains(t, eventsIn(t, store), "StockReserved")
}
