package cluster

import (
	"context"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/internal/wait"
)

// informTimeout is how long a node that has met a newer log waits for the others to confirm the news. One of an
// earlier release never does.
const informTimeout = time.Second

// shareEpochs takes in what the members have published of the log's epochs, and publishes what this node knows.
// Envelopes carry the same news faster, but only between nodes that are in touch.
func (p *Peers) shareEpochs(members []record) events.EpochState {
	epochs := p.member.router.epochs
	for _, r := range members {
		epochs.Learn(r.Ended)
	}
	state := epochs.State()
	p.registration.amend(func(r *record) { r.Epoch, r.Ended = state.Current, state.Ended })
	return state
}

// AwaitInformed implements actors.EpochPeers.
func (p *Peers) AwaitInformed(ctx context.Context, state events.EpochState) {
	if informed := p.informed.Load(); len(state.Ended) == 0 || informed != nil && *informed == state.Changed {
		return
	}
	limited, cancel := context.WithTimeout(ctx, informTimeout)
	defer cancel()
	wait.Until(limited, pollInterval, func() bool {
		return len(slices.DeleteFunc(p.member.router.allLinks(), func(l *link) bool { return !l.unaware(state.Ended) })) == 0
	})
	if ctx.Err() == nil {
		p.informed.Store(&state.Changed)
	}
}
