package scheduler

import (
	"cmp"
	"context"
	"time"

	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/internal/wait"
)

const (
	// recountTimeout is enough for a sale of a hundred million events.
	recountTimeout = 10 * time.Minute
	recountBackoff = 5 * time.Second
)

// keepRecounting reads each sale whose free units the agenda needs and lacks. Every node does, for its own agenda.
func (s *Scheduler) keepRecounting(ctx context.Context) {
	for pause := pokeInterval; wait.For(ctx, pause); {
		var recounts []*rules.Recount
		s.withAgenda(func(a *rules.Agenda) { recounts = a.Recounts() })
		var failure error
		for i := 0; i < len(recounts) && ctx.Err() == nil; i++ {
			failure = cmp.Or(failure, s.recount(ctx, recounts[i]))
		}
		if pause = pokeInterval; failure != nil && ctx.Err() == nil {
			s.config.Notice(failure)
			pause = recountBackoff
		}
	}
}

func (s *Scheduler) recount(ctx context.Context, recount *rules.Recount) error {
	ctx, cancel := context.WithTimeout(ctx, recountTimeout)
	defer cancel()
	if err := recount.Read(func(stream events.Stream) events.Pages { return s.config.Store.ReadStream(ctx, stream, 0) }); err != nil {
		return err
	}
	s.withAgenda(func(a *rules.Agenda) { a.Recounted(recount) })
	s.replica.Changed()
	return nil
}
