package esdb

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/puddle/v2"

	"flashsale/events"
)

const (
	// maxFalseStarts is how many subscriptions in a row may end within falseStart, and with no event, before followers
	// get the error.
	maxFalseStarts = 3
	falseStart     = time.Second
)

// followLeaders is followAlone, which goes on at the next leader when one leaves. So an election is no failure to a
// follower. An outage still is, and so is a restore that has lost the follower's position.
func (s *Store) followLeaders(ctx context.Context, after events.Position) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		for at, falseStarts := after, 0; ; {
			var ended error
			from, began := at, time.Now()
			for page, err := range s.followAlone(ctx, from) {
				if ended = err; err != nil {
					break
				}
				if at = page[len(page)-1].Position; !yield(page, nil) {
					return
				}
			}
			if falseStarts++; at != from || time.Since(began) > falseStart {
				falseStarts = 0
			}
			if falseStarts > maxFalseStarts || !errors.Is(ended, errLeaderLeft) && !errors.Is(ended, errStretchAhead) && !errors.Is(ended, puddle.ErrClosedPool) {
				yield(nil, ended)
				return
			}
		}
	}
}

// whyDropped is errLeaderLeft for a subscription that has lost its leader.
func (p *pool) whyDropped(ctx context.Context, l *leader, err error) error {
	if ctx.Err() == nil && p.forgetIfAtFault(l, err) {
		return errLeaderLeft
	}
	return explain(cause(ctx, err))
}
