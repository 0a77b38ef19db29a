package scheduler

import (
	"context"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/wait"
	pb "flashsale/proto/flashsale/v1"
)

const (
	// wakeAhead is how long before a hold's end its segment is loaded. Loading costs far more than releasing, so
	// thousands of segments whose holds end together would otherwise be late.
	wakeAhead    = time.Minute
	wakeInterval = 2 * time.Second
	// maxWaking leaves most of the node's loads to buyers.
	maxWaking = 8
)

// keepWakingEarly loads the sleeping segments whose holds end soon. Their own alarms do the rest.
func (s *Scheduler) keepWakingEarly(ctx context.Context) {
	waking := make(chan struct{}, maxWaking)
	for more := wait.Until(ctx, pokeInterval, s.replica.CaughtUp); more; more = wait.For(ctx, wakeInterval) {
		var segments []events.Stream
		s.withAgenda(func(a *rules.Agenda) { segments = a.EndingBy(time.Now().Add(wakeAhead)) })
		for _, segment := range segments {
			if !s.config.Owns(segment) || s.config.Awake(segment) {
				continue
			}
			select {
			case waking <- struct{}{}:
				s.config.Deliver(segment, poke, func(*pb.Reply) { <-waking })
			case <-ctx.Done():
				return
			}
		}
	}
}
