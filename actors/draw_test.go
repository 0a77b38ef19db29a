package actors

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/beacon"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig/beaconrig"
)

func drawIn(span time.Duration) *pb.Terms {
	return &pb.Terms{
		Stock: 1, Segments: 2, HoldSeconds: 3600,
		DrawOpensAt: timestamppb.New(time.Now().Add(span - 2*time.Hour)), StartsAt: timestamppb.New(time.Now().Add(span)),
	}
}

// logSale creates a sale with a draw behind the rules' back.
func logSale(t *testing.T, store events.Store, terms *pb.Terms) {
	terms.Version, terms.WaitingList, terms.HasLine, terms.HasDraw = 1, true, true, true
	created := []events.Event{events.New(&pb.SaleCreated{Terms: terms}, time.Now())}
	require.NoError(t, events.Commit(t.Context(), store, events.SaleStream("s"), events.NoStream, created, events.Guard{}))
}

func keptSeed(t *testing.T, store events.Store) []byte {
	seed, err := events.KeepSeed(t.Context(), store, "s", nil)
	require.NoError(t, err)
	return seed
}

func termsOf(t *testing.T, e *Engine) *pb.Terms {
	sale, err := e.Sale("s")
	require.NoError(t, err)
	return sale.GetTerms()
}

// seedStore has something in place of its writes of a seed.
type seedStore struct {
	*gatedStore
	// intercept reports whether it has dealt with the write.
	intercept func() (bool, error)
}

func (s seedStore) WriteCheckpoint(ctx context.Context, c events.Checkpoint) (int64, error) {
	if strings.HasPrefix(c.Name, events.SeedPrefix) {
		if dealt, err := s.intercept(); dealt {
			return c.Version + 1, err
		}
	}
	return s.gatedStore.WriteCheckpoint(ctx, c)
}

func TestNoCommitmentIsLoggedBeforeItsSeedIsDurable(t *testing.T) {
	t.Parallel()
	var works atomic.Bool
	store := seedStore{openStore(t), func() (bool, error) { return !works.Load(), errors.New("the disk is full") }}
	e, terms := start(t, Config{Store: store}), drawIn(time.Hour)
	_, _, err := e.CreateSale("s", terms)
	require.Equal(t, pb.Refusal_busy, codeOf(err))
	_, err = e.Sale("s")
	require.Equal(t, pb.Refusal_not_found, codeOf(err))

	works.Store(true)
	create(t, e, terms)
	again, created, err := e.CreateSale("s", terms)
	require.True(t, err == nil && !created, err)
	require.Equal(t, new(sha256.Sum256(keptSeed(t, store)))[:], again.GetTerms().GetCommitment())
	require.Empty(t, again.GetTerms().GetSeed())
}

func TestASeedThatAFailoverLosesBeforeItsCommitmentIsStoredAgain(t *testing.T) {
	var writes atomic.Int64
	store := seedStore{openStore(t), func() (bool, error) { return writes.Add(1) == 1, nil }}
	e := start(t, Config{Store: store})
	create(t, e, drawIn(time.Hour))
	await(t, "the seed", func() bool { return keptSeed(t, store) != nil })
	require.Equal(t, new(sha256.Sum256(keptSeed(t, store)))[:], termsOf(t, e).GetCommitment())
}

func TestADrawFromBeforeTheUpgradeGetsItsSeedUnasked(t *testing.T) {
	onEachKindOfStore(t, func(t *testing.T, store *gatedStore) {
		logSale(t, store, drawIn(time.Hour))
		e := start(t, Config{Store: store})
		await(t, "the segments to adopt the commitment", func() bool {
			head, err := store.Head(t.Context(), events.SegmentStream("s", 1))
			return err == nil && head.Revision != events.NoStream
		})
		require.Equal(t, new(sha256.Sum256(keptSeed(t, store)))[:], termsOf(t, e).GetCommitment())
	})
}

func TestALostSeedIsNeverReplaced(t *testing.T) {
	t.Parallel()
	store, seed, terms := openStore(t), []byte("the seed that the store has lost"), drawIn(0)
	terms.Commitment = new(sha256.Sum256(seed))[:]
	logSale(t, store, terms)
	e := start(t, Config{Store: store})
	require.Equal(t, pb.Refusal_busy, buy(t, e, "outsider").GetRefusal().GetCode())
	await(t, "the health to show it", func() bool { return e.DrawHealth() != nil })
	require.NoError(t, e.BeaconHealth())
	require.Empty(t, keptSeed(t, store))
	_, err := e.ChangeTerms("s", &pb.TermsPatch{Name: new("it can still be changed")})
	require.NoError(t, err)

	_, err = events.KeepSeed(t.Context(), store, "s", seed)
	require.NoError(t, err)
	await(t, "the draw", func() bool { return e.DrawHealth() == nil })
	require.Equal(t, seed, termsOf(t, e).GetSeed())
}

func TestADrawByBeaconWaitsForAnHonestRelay(t *testing.T) {
	t.Parallel()
	store, terms := openStore(t), drawIn(-time.Minute)
	terms.DrawBeacon, terms.BeaconRound = true, beacon.RoundFor(terms.GetStartsAt().AsTime())
	logSale(t, store, terms)
	relay := beaconrig.Start(t, beaconrig.Chain(), beaconrig.Serving(beaconrig.Sign(terms.GetBeaconRound()-1)))
	e := start(t, Config{Store: store, BeaconURLs: []string{relay.URL}, BeaconChain: beaconrig.Chain()})
	require.Contains(t, buy(t, e, "hasty").GetRefusal().GetDetail(), "awaits round")
	late := wish(t, e, "late", 1)
	require.Equal(t, pb.Reservation_waiting, late.GetStatus())
	await(t, "the health to show it", func() bool { return e.BeaconHealth() != nil })
	require.ErrorContains(t, e.BeaconHealth(), "not the beacon's")
	require.NoError(t, errors.Join(e.Health(), e.DrawHealth()))
	require.Empty(t, termsOf(t, e).GetSeed())

	relay.Set(beaconrig.Honest)
	awaitStatus(t, e, late, pb.Reservation_held)
	require.Equal(t, beacon.Seed(beaconrig.Sign(terms.GetBeaconRound()), "s"), termsOf(t, e).GetSeed())
	await(t, "the health to recover", func() bool { return e.BeaconHealth() == nil })
	require.Empty(t, keptSeed(t, store))
}
