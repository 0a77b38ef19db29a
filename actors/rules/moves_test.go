package rules

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func TestEachSegmentThatAsksGetsAShareOfTheSurplusAndThePoolIsNeverOverdrawn(t *testing.T) {
	sale := NewSale("drop")
	require.NoError(t, sale.Evolve(events.New(&pb.SaleCreated{Terms: &pb.Terms{Version: 1, Segments: 10}}, time.Unix(1, 0))))
	var wants []Want
	for segment := range 5 {
		wants = append(wants, Want{Segment: segment, Carts: []domain.Cart{domain.Single(0, 1)}})
	}
	for inPool, want := range map[int64][]int64{
		3:    {1, 1, 1},
		7:    {1, 1, 1, 1, 1},
		12:   {3, 3, 3, 2, 1},
		1005: {101, 101, 101, 101, 101},
	} {
		var granted []int64
		pool := domain.Sparse{0: inPool}
		for _, grant := range sale.DecideGrants(pool, wants, pool, domain.ItemSet{}) {
			granted = append(granted, grant.GetQuantity())
		}
		require.Equal(t, want, granted, "of %d", inPool)
	}
}
