package gateway

import (
	"net/http"

	"flashsale/gateway/output"
)

// WebhookStatus says how delivery to one URL stands.
type WebhookStatus = output.Webhook

func (s *Server) listWebhooks(x *exchange) error {
	var statuses []WebhookStatus
	if s.webhooks != nil {
		statuses = s.webhooks()
	}
	output.Webhooks(x.json(http.StatusOK), statuses)
	return nil
}
