package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/hookrig"
)

func (s *shop) awaitWebhook(t *testing.T, what string, holds func(client.Webhook) bool) (webhook client.Webhook) {
	t.Helper()
	rig.Await(t, "the webhook to "+what, func() error {
		list, err := s.api.Webhooks(t.Context())
		require.NoError(t, err)
		require.Len(t, list, 1)
		webhook = list[0]
		return want(true, holds(webhook))
	})
	return webhook
}

// On a shared log, the commands go to a node that does not have the URL.
func TestAnOperatorSkipsAnEventAndForgetsAReceiverThatIsGone(t *testing.T) {
	t.Parallel()
	isCreation := func(e events.Recorded) bool { return e.Type() == "SaleCreated" }
	for _, stack := range stacks {
		t.Run(stack.name, func(t *testing.T) {
			t.Parallel()
			receiver, stores := hookrig.Start(t), stack.start(t)(t)
			receiver.Answer(func(_ http.Header, d hookrig.Delivery) int {
				if slices.ContainsFunc(d.Events, isCreation) {
					return http.StatusBadRequest
				}
				return http.StatusOK
			})
			shop := serve(t, stores, webhookFlags(receiver)...)
			other := shop
			if stores.events != "" {
				other = serve(t, stores)
			}
			s := shop.sale(t, "old")
			s.open(client.Terms{Stock: 1000})
			order := s.buy(client.Purchase{UserID: "ann", Confirm: true}).Reservation
			feed, err := shop.api.Events(t.Context(), client.EventQuery{})
			require.NoError(t, err)

			webhook := other.awaitWebhook(t, "name an event", func(w client.Webhook) bool { return w.RefusedEvent != nil })
			s.requireRefusal(other.api.ForgetWebhook(t.Context(), webhook.Name), http.StatusConflict, "wrong_status")
			skipped, err := other.api.SkipWebhookEvent(t.Context(), webhook.Name, "")
			require.NoError(t, err)
			require.Equal(t, feed[slices.IndexFunc(feed, isCreation)].ID.String(), skipped.Event.ID)
			receiver.Require(slices.DeleteFunc(feed, isCreation))
			metrics, err := shop.api.Metrics(t.Context())
			require.NoError(t, err)
			require.Contains(t, metrics, `flashsale_webhook_skipped_total{webhook="`+webhook.Name+`"} 1`)

			receiver.Answer(hookrig.Always(http.StatusGone))
			s.end()
			require.NoError(t, shop.api.Purge(t.Context(), s.id))
			s.requireGone(order.ID)
			other.awaitWebhook(t, "be gone", func(w client.Webhook) bool { return w.Gone })
			require.NoError(t, other.api.ForgetWebhook(t.Context(), webhook.Name))
			s.awaitOnlyPurge()
			require.Equal(t, 1, strings.Count(other.Output(), "skipped an event"))
		})
	}
}
