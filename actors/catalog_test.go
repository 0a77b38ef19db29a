package actors

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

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
