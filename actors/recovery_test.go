package actors

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/logcopy"
	"flashsale/events/standing"
	pb "flashsale/proto/flashsale/v1"
)

// blindStore can keep a node from reading the log's standing, while its appends go through.
type blindStore struct {
	*gatedStore
	blind atomic.Bool
}

func (s *blindStore) ReadCheckpoint(ctx context.Context, name string) (events.Checkpoint, error) {
	if s.blind.Load() {
		return events.Checkpoint{}, errors.New("the read gets no answer")
	}
	return s.gatedStore.ReadCheckpoint(ctx, name)
}

func TestAnAppendThatAMoveHasMissedIsNeverAcknowledged(t *testing.T) {
	source, target := openStore(t), openStore(t)
	source.shared = true
	seen := &blindStore{gatedStore: source}
	e := start(t, Config{Store: seen})
	create(t, e, &pb.Terms{Stock: 5, Segments: 1, HoldSeconds: 3600})
	require.Nil(t, buy(t, e, "early").GetRefusal())

	seen.blind.Store(true)
	moved := make(chan struct{})
	source.setGate(func() error {
		<-moved
		return nil
	})
	go func() {
		defer close(moved)
		seize := func(context.Context) (events.Store, error) { return source, nil }
		_, err := logcopy.Move(t.Context(), source, target, seize, func(logcopy.Progress) {})
		assert.NoError(t, err)
	}()
	require.Equal(t, pb.Refusal_outcome_unknown, buy(t, e, "late").GetRefusal().GetCode(), "the move's target lacks this purchase")

	<-moved
	seen.blind.Store(false)
	require.ErrorIs(t, <-e.Failed(), standing.ErrMoved)
}

func TestAnAnswerThatWritesNothingAlsoNeedsToKnowThatTheLogHasNotMoved(t *testing.T) {
	source := openStore(t)
	source.shared = true
	seen := &blindStore{gatedStore: source}
	e := start(t, Config{Store: seen})
	create(t, e, &pb.Terms{Stock: 5, Segments: 1, HoldSeconds: 3600, PerUserLimit: 1})
	require.Nil(t, buy(t, e, "ann").GetRefusal())

	seen.blind.Store(true)
	require.NoError(t, standing.AwaitNodes(t.Context(), source))
	require.Equal(t, pb.Refusal_outcome_unknown, buy(t, e, "ann").GetRefusal().GetCode(), "the repeat of a purchase")
}

func TestADamagedStandingCountsAsABackups(t *testing.T) {
	store := openStore(t)
	_, err := store.WriteCheckpoint(t.Context(), events.Checkpoint{Name: standing.CheckpointName, Value: []byte(`{"recov`)})
	require.NoError(t, err)
	e := start(t, Config{Store: store})
	create(t, e, &pb.Terms{Stock: 5, Segments: 1, HoldSeconds: 3600})
	require.Equal(t, pb.Refusal_paused, buy(t, e, "ann").GetRefusal().GetCode())
	require.NoError(t, e.EndRecovery(t.Context()))
	require.Nil(t, buy(t, e, "ann").GetRefusal())
}
