package actors

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// failingOver has a standby promoted during each of its first reads, which the former primary still answers.
type failingOver struct {
	events.Store
	former    events.Store
	failovers int
	promoted  func()
}

func (s *failingOver) ReadStream(ctx context.Context, stream events.Stream, from events.Revision) events.Pages {
	if s.failovers == 0 {
		return s.Store.ReadStream(ctx, stream, from)
	}
	s.failovers--
	s.promoted()
	return s.former.ReadStream(ctx, stream, from)
}

func TestASaleThatIsLookedUpDuringAFailoverIsFoundAsTheNewPrimaryHasIt(t *testing.T) {
	with, without := openStore(t), openStore(t)
	create(t, start(t, Config{Store: with}), &pb.Terms{Stock: 4, Segments: 3, HoldSeconds: 60})

	for name, c := range map[string]struct {
		former, current events.Store
		segments        int
		code            pb.Refusal_Code
	}{
		"both have it":                {former: with, current: with, segments: 3},
		"only the new primary has it": {former: without, current: with, segments: 3},
		"the new primary has lost it": {former: with, current: without, code: pb.Refusal_not_found},
	} {
		for failovers := 1; failovers <= 3; failovers++ {
			store := &failingOver{Store: c.current, former: c.former, failovers: failovers}
			sales := newCatalog(store, func(error) {})
			store.promoted = sales.forget

			segments, refusal := sales.segmentsOf("s")
			require.Equal(t, c.code, refusal.GetCode(), name)
			require.Equal(t, c.segments, segments, name)
		}
	}
}

func TestAPurgeThatMeetsAFailoverIsNotRememberedBeyondIt(t *testing.T) {
	store := openStore(t)
	e := start(t, Config{Store: store})
	create(t, e, &pb.Terms{Stock: 1, Segments: 1, HoldSeconds: 60, EndsAt: timestamppb.New(time.Now().Add(-time.Hour))})
	e.stopTasks() // The scheduler would tell the catalog of the purge, which this store does not lose.
	e.tasks.Wait()
	store.setGate(func() error { e.catalog.forget(); return nil })

	require.NoError(t, e.Purge("s"))
	require.NotEqual(t, purged, e.catalog.known("s"))
}
