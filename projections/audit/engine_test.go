package audit_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/actors"
	"flashsale/events"
	"flashsale/events/sqlite"
	"flashsale/projections/audit"
	pb "flashsale/proto/flashsale/v1"
)

// crowd acts at random on a sale. Any of its commands may be refused: only the log is judged.
type crowd struct {
	*actors.Engine
	items []string
	mutex sync.Mutex
	ids   []string
}

func (c *crowd) purchase(random *rand.Rand, wait bool) {
	outcomes, _ := c.Purchase("s", []*pb.Purchase{{
		UserId: fmt.Sprint(random.IntN(200)), Item: c.items[random.IntN(len(c.items))], Quantity: 1 + random.Int64N(3),
		Wait: wait, Confirm: random.IntN(5) == 0,
	}})
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(outcomes) > 0 && outcomes[0].GetReservation() != nil {
		c.ids = append(c.ids, outcomes[0].GetReservation().GetId())
	}
}

func (c *crowd) act(random *rand.Rand) {
	c.mutex.Lock()
	id := c.ids[random.IntN(len(c.ids))]
	c.mutex.Unlock()
	switch n := random.IntN(100); {
	case n < 40:
		c.purchase(random, n < 20)
	case n < 70:
		_, _ = c.Step(&pb.Step{ReservationId: id, Action: pb.Step_cancel})
	case n < 75:
		amount := &pb.Amount{Value: &pb.Amount_Whole{Whole: 200}}
		action := []pb.Step_Action{pb.Step_paid, pb.Step_refunded}[random.IntN(2)]
		_, _ = c.Step(&pb.Step{ReservationId: id, Action: action, Reference: fmt.Sprint(n % 2), Amount: amount, AmountRefunded: amount})
	case n < 80:
		_, _ = c.Step(&pb.Step{ReservationId: id, Action: pb.Step_refund})
	case n < 98:
		_, _, _ = c.Adjust("s", &pb.Adjustment{Item: c.items[random.IntN(len(c.items))], Delta: []int64{-1, 1, 2, 4}[random.IntN(4)]})
	default:
		_, _ = c.ChangeTerms("s", &pb.TermsPatch{Paused: new(true)})
		_, _ = c.ChangeTerms("s", &pb.TermsPatch{Paused: new(false)})
	}
}

func TestTheEnginesLinesPassUnderAnyTiming(t *testing.T) {
	for name, terms := range map[string]*pb.Terms{
		"a waiting list": {Stock: 10, Segments: 4, HoldSeconds: 1, PerUserLimit: 6, WaitingList: true},
		"a draw with items and prices": {
			Stock: 15, Items: []*pb.Item{{Id: "S", Stock: 5}, {Id: "M", Stock: 10, Price: new(int64(200))}}, Segments: 5, HoldSeconds: 1,
			Currency: "USD", Price: new(int64(100)),
			DrawOpensAt: timestamppb.Now(), StartsAt: timestamppb.New(time.Now().Add(time.Hour)),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := runCrowd(t, terms)
			verifier := audit.NewVerifier("s")
			var log []events.Recorded
			for page, err := range events.ReadAll(t.Context(), store, events.Position{}) {
				require.NoError(t, err)
				for _, e := range page {
					if e.Stream.Sale == "s" {
						log = append(log, e)
						verifier.Apply(e)
					}
				}
			}
			verdict, err := verifier.Verdict()
			require.NoError(t, err)
			require.Empty(t, verdict.Findings)
			assert.Equal(t, terms.GetDrawOpensAt() != nil, verdict.Seed != nil)
			for _, item := range verdict.Items {
				assert.NotEmpty(t, item.Served)
				t.Logf("%q: %d of %d entries served, in %d events", item.Item, len(item.Served), item.Entries, verdict.Events)
			}
			t.Run("the audit finds the same in bounded memory", func(t *testing.T) { requireSameInFewPages(t, log) })
			require.Equal(t, verdict.HasDraw, len(verdict.LeftAfterDraw) > 0)
			require.Equal(t, verdict.HasDraw, len(verdict.CancelledWins) > 0)
			t.Run("its proof has the same verdict", func(t *testing.T) { requireSameFromProof(t, log, verdict) })
		})
	}
}

func runCrowd(t *testing.T, terms *pb.Terms) events.Store {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	engine, err := actors.Start(t.Context(), actors.Config{Store: store})
	require.NoError(t, err)
	defer func() { require.NoError(t, engine.Close()) }()
	_, _, err = engine.CreateSale("s", terms)
	require.NoError(t, err)

	c := &crowd{Engine: engine, items: []string{""}}
	if len(terms.GetItems()) > 0 {
		c.items = []string{"S", "M"}
	}
	// The draw's line stays long, so that segments list only a part of it. The other runs dry, and lets outsiders in.
	entrants := 30
	if terms.GetDrawOpensAt() != nil {
		entrants = 400
	}
	for i := range entrants {
		c.purchase(rand.New(rand.NewPCG(1, uint64(i))), true)
	}
	if terms.GetDrawOpensAt() != nil {
		_, err = engine.ChangeTerms("s", &pb.TermsPatch{StartsAt: &pb.TermsPatch_Time{Time: timestamppb.Now()}})
		require.NoError(t, err)
	}
	var clients sync.WaitGroup
	for client := range 12 {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(2, uint64(client)))
			for range 150 {
				c.act(random)
			}
		})
	}
	clients.Wait()
	return store
}
