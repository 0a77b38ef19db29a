package webhooks

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"flashsale/events"
	"flashsale/events/follow"
	"flashsale/internal/wait"
)

// gatherTime follows a delivery that had room left, so that a busy log makes few large ones.
const gatherTime = 20 * time.Millisecond

// webhook delivers to one URL, whenever this node has that URL's lease.
type webhook struct {
	store    events.Store
	receiver *receiver
	cursor   *follow.Cursor
	types    typeFilter
	timing   timing
	logger   *slog.Logger
	// claiming and reading are about the log. The receiver's failures are in the cursor, where every node sees them.
	claiming, reading  *follow.Health
	accepted, failures prometheus.Counter
	limit              prometheus.Gauge
	// These belong to the goroutine that delivers. The backoff goes on across batches, until one is accepted.
	sizer   sizer
	backoff wait.Backoff
}

func (w *webhook) run(ctx context.Context) {
	follow.Hold(ctx, w.cursor, w.timing.look, w.claiming.Report, func(ctx context.Context) {
		w.logger.Info("this node delivers to a webhook")
		w.sizer, w.backoff = newSizer(w.timing.attempt), wait.Jittered(w.timing.firstRetry, w.timing.longestRetry)
		defer w.limit.Set(0)
		defer w.reading.Clear()
		// A rewind gives up the lease, since the next claim finds where the stored progress is in the log.
		rewind := func(_ context.Context, cause error) error { return cause }
		if err := (follow.Job{Store: w.store, Load: w.load, Rewind: rewind, Failed: w.reading.Report}).Run(ctx); err != nil {
			w.logger.Warn("this node has stopped delivering to a webhook", "error", err)
		}
	})
}

func (w *webhook) load(ctx context.Context) (follow.Attempt, error) {
	p, _ := w.cursor.State()
	err := follow.Check(ctx, w.store, p.At.Position)
	if err == nil {
		w.reading.Report(nil)
	}
	return follow.Attempt{After: p.At.Position, Apply: w.apply}, err
}

// apply returns once the receiver has accepted a whole page. The rest of the log waits where it is.
func (w *webhook) apply(ctx context.Context, page []events.Recorded) error {
	for rest := page; len(rest) > 0 && ctx.Err() == nil; {
		w.limit.Set(float64(w.sizer.limit))
		b := firstBatch(rest, w.types, w.sizer.limit)
		if b.events > 0 && !w.deliver(ctx, b, &rest[0]) {
			continue
		}
		w.accepted.Add(float64(b.events))
		w.cursor.Update(func(p *follow.Progress) {
			for i := range b.covered {
				if _, purges := events.PurgeOf(&rest[i]); purges {
					p.Floor = follow.MarkOf(&rest[i])
				}
			}
			p.Advance(follow.MarkOf(&rest[b.covered-1]))
		})
		if rest = rest[b.covered:]; b.covered == len(page) && len(page) < maxDeliveryEvents {
			wait.For(ctx, gatherTime)
		}
	}
	return ctx.Err()
}

// deliver tries until the batch is accepted. It reports false if ctx ends, or the batch must be cut smaller.
func (w *webhook) deliver(ctx context.Context, b batch, first *events.Recorded) bool {
	id, a := "msg_"+rand.Text(), attempt{batch: b}
	for {
		began := time.Now()
		failed := w.receiver.post(ctx, id, b.body)
		a.tries, a.took, a.ended = a.tries+1, time.Since(began), time.Now()
		if failed == nil {
			w.noteAccepted(a)
			return true
		}
		if ctx.Err() != nil {
			return false
		}
		w.failures.Inc()
		next := repeat
		if failed.connected {
			next = w.sizer.failed(a, failed.timedOut || failed.status == http.StatusRequestEntityTooLarge)
		}
		var pause time.Duration
		switch next {
		case backToProven:
		case halve:
			w.noteFailure(failed, follow.Refused{})
			pause = w.timing.firstRetry
		case blameEvent:
			w.noteFailure(failed, follow.RefusalOf(first, len(b.body)))
			pause = w.backoff.NextBackOff()
		case repeat:
			w.noteFailure(failed, follow.Refused{})
			pause = w.backoff.NextBackOff()
		}
		if !wait.For(ctx, max(pause, failed.retryAfter)) || next == backToProven || next == halve {
			return false
		}
	}
}

func (w *webhook) noteAccepted(a attempt) {
	w.sizer.accepted(a)
	w.backoff.Reset()
	if before, _ := w.cursor.State(); before.Failures > 0 {
		w.logger.Info("a webhook accepts events again", "failures", before.Failures)
	}
}

// noteFailure keeps an event that was refused before, since nothing has been accepted in the meantime.
func (w *webhook) noteFailure(failed *failure, refused follow.Refused) {
	before, _ := w.cursor.State()
	text, remedy := failed.Error(), "repair the receiver"
	if refused = cmp.Or(refused, before.Refused); !refused.IsZero() {
		text += "; all later events wait for " + refused.String()
		remedy += ", or pass over this event with: flashsale webhooks skip " + w.receiver.name
	}
	gone := failed.status == http.StatusGone
	if gone {
		remedy = "if the URL is gone for good, run: flashsale webhooks forget " + w.receiver.name
	}
	if text != before.Error {
		w.logger.Error("a webhook did not accept its events; selling goes on, and they are sent again", "error", text, "remedy", remedy)
	}
	w.cursor.Update(func(p *follow.Progress) {
		p.Failures, p.Error, p.FailedAt, p.Gone, p.Refused = p.Failures+1, text, time.Now().Unix(), gone, refused
	})
}

func (w *webhook) status() Status {
	s := statusOf(w.receiver.name, w.cursor)
	s.URL, s.State = w.receiver.origin, stateStandby
	p, held := w.cursor.State()
	switch trouble := cmp.Or(w.claiming.Err(), w.reading.Err()); {
	case p.Forgotten:
		return Status{State: stateForgotten}
	case trouble != nil:
		s.State, s.Error = stateFailing, trouble.Error()
	case s.Failures > 0:
		s.State = stateRetrying
	case held:
		s.State = stateLive
	}
	return s
}

// finish gives a receiver that is accepting events until ctx ends to take the rest.
func (w *webhook) finish(ctx context.Context) {
	if w.status().State != stateLive {
		return
	}
	last, err := w.store.Last(ctx)
	wait.Until(ctx, gatherTime, func() bool {
		p, _ := w.cursor.State()
		return err != nil || w.status().State != stateLive || p.At.Position.Compare(last) >= 0
	})
}
