package gateway

import (
	"cmp"
	"context"
	"net/http"

	"github.com/google/uuid"

	"flashsale/events/follow"
	"flashsale/gateway/api"
	"flashsale/gateway/input"
)

// Webhooks are the log's, whichever node delivers to them. A caller's mistake is a *pb.Refusal.
type Webhooks interface {
	// Statuses waits at most a moment for the log.
	Statuses() []WebhookStatus
	// Skip is as follow.Cursor.Skip.
	Skip(ctx context.Context, name string, event uuid.UUID) (skipped follow.Refused, repeat bool, err error)
	// Forget drops a URL that is no longer used.
	Forget(ctx context.Context, name string) error
}

// WebhookStatus says how delivery to one URL stands.
type WebhookStatus struct {
	Name, URL, State string
	LagSeconds       float64
	Failures         int64
	Error            string
	Refused          follow.Refused
	Skips            int64
	Gone             bool
}

func (s *Server) listWebhooks(x *exchange) error {
	var list api.Webhooks
	for _, w := range s.webhooks.Statuses() {
		list.Webhooks = append(list.Webhooks, api.Webhook{
			Name: w.Name, URL: w.URL, State: w.State, LagSeconds: w.LagSeconds, Failures: w.Failures, Error: orNull(w.Error),
			RefusedEvent: refusedEventOf(w.Refused), Skipped: w.Skips, Gone: w.Gone,
		})
	}
	return api.Write(x.json(http.StatusOK), list)
}

func refusedEventOf(r follow.Refused) *api.RefusedEvent {
	if r.IsZero() {
		return nil
	}
	return &api.RefusedEvent{ID: r.ID().String(), Type: r.Type, SaleID: r.Sale, Bytes: int64(r.Bytes)}
}

func (s *Server) skipWebhookEvent(x *exchange) error {
	event, refusal := input.Skip(x.body)
	if refusal != nil {
		return refusal
	}
	ctx, cancel := context.WithTimeout(s.working, queryTimeout)
	defer cancel()
	skipped, repeat, err := s.webhooks.Skip(ctx, x.parameter, event)
	if err != nil {
		return err
	}
	if !repeat {
		s.logger.Warn("skipped an event, which the webhook will not get", "webhook", x.parameter, "by", operator(x),
			"event", skipped.ID(), "type", skipped.Type, "sale", skipped.Sale, "bytes", skipped.Bytes)
	}
	return api.Write(x.json(http.StatusOK), api.Skipped{Name: x.parameter, Event: *refusedEventOf(skipped)})
}

func (s *Server) forgetWebhook(x *exchange) error {
	if refusal := input.Nothing(x.body); refusal != nil {
		return refusal
	}
	ctx, cancel := context.WithTimeout(s.working, queryTimeout)
	defer cancel()
	if err := s.webhooks.Forget(ctx, x.parameter); err != nil {
		return err
	}
	s.logger.Warn("forgot a webhook, so no purge waits for it", "webhook", x.parameter, "by", operator(x))
	return s.listWebhooks(x)
}

// operator names the caller in the node's log.
func operator(x *exchange) string {
	return cmp.Or(x.caller.Name(), "no key")
}
