package actors

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// scarceTerms has two units of each item in ten segments, so most purchases take a recall.
func scarceTerms(items int, id func(n int) string) *pb.Terms {
	terms := &pb.Terms{Segments: 10, HoldSeconds: 3600, Stock: 2 * int64(items)}
	for n := range items {
		terms.Items = append(terms.Items, &pb.Item{Id: id(n), Stock: 2})
	}
	return terms
}

// The bytes are the whole process's, so this test must not be parallel.
func TestRoundsAndPausesAllocateByTheItemsAskedFor(t *testing.T) {
	for _, waitingList := range []bool{false, true} {
		allocated := func(items int) uint64 {
			e := start(t, Config{Store: openStore(t)})
			id := func(n int) string { return fmt.Sprintf("item-%05d", n) }
			terms := scarceTerms(items, id)
			terms.WaitingList = waitingList
			create(t, e, terms)
			trade := func(first, count int) {
				for n := first; n < first+count; n++ {
					outcomes, err := e.Purchase("s", []*pb.Purchase{{UserId: fmt.Sprint("buyer-", n), Item: id(items - 1 - n), Quantity: 2}})
					require.NoError(t, err)
					require.Nil(t, outcomes[0].GetRefusal())
					for _, paused := range []bool{true, false} {
						_, err := e.ChangeTerms("s", &pb.TermsPatch{Paused: &paused})
						require.NoError(t, err)
					}
				}
			}
			trade(0, 50) // Each segment's running totals reach their full length.
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			trade(50, 30)
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		few, many := allocated(100), allocated(domain.MaxItems)
		t.Logf("%d bytes with 100 items and %d with %d, with a waiting list %t", few, many, domain.MaxItems, waitingList)
		require.Less(t, many, few+few/2)
	}
}

func TestARecallOfAWholeCatalogueFitsIntoAppends(t *testing.T) {
	t.Parallel()
	e := start(t, Config{Store: openStore(t)})
	terms := scarceTerms(5000, func(n int) string { return fmt.Sprintf("%04d", n) + strings.Repeat("x", domain.MaxItemIDBytes-4) })
	create(t, e, terms)
	all := &pb.Adjustment{IdempotencyKey: "all"}
	for _, item := range terms.GetItems() {
		all.Lines = append(all.Lines, &pb.Line{Item: item.GetId(), Quantity: -item.GetStock()})
	}
	require.Eventually(t, func() bool { // A loaded machine may answer busy.
		total, _, err := e.Adjust("s", all)
		return err == nil && total == 0
	}, time.Minute, 10*time.Millisecond)
}
