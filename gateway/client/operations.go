package client

import (
	"context"
	"net/http"
	"net/url"

	"flashsale/gateway/api"
)

// Audit checks a sale against the log.
func (c *Client) Audit(ctx context.Context, sale string) (Audit, error) {
	return get[Audit](ctx, c, salePath(sale)+"/audit", nil)
}

// Projections reads the state of each projection.
func (c *Client) Projections(ctx context.Context) ([]Projection, error) {
	list, err := get[api.Projections](ctx, c, "/v1/projections", nil)
	return list.Projections, err
}

// Rebuild starts rebuilding a projection.
func (c *Client) Rebuild(ctx context.Context, name string) error {
	_, err := c.text(ctx, http.MethodPost, "/v1/projections/"+url.PathEscape(name)+"/rebuild")
	return err
}

// Webhooks reads the state of each webhook that the log knows.
func (c *Client) Webhooks(ctx context.Context) ([]Webhook, error) {
	list, err := get[api.Webhooks](ctx, c, "/v1/webhooks", nil)
	return list.Webhooks, err
}

// SkipWebhookEvent passes over the event that a webhook keeps refusing. With that event's id, which may be empty, it
// passes over no other, and is safe to repeat.
func (c *Client) SkipWebhookEvent(ctx context.Context, name, eventID string) (Skipped, error) {
	request := Request{Method: http.MethodPost, Path: "/v1/webhooks/" + url.PathEscape(name) + "/skip"}
	a, err := send[Skipped](ctx, c, request, api.Skip{EventID: eventID})
	return a.body, err
}

// ForgetWebhook drops a URL that is no longer used, so that no purge waits for it.
func (c *Client) ForgetWebhook(ctx context.Context, name string) error {
	_, err := c.text(ctx, http.MethodPost, "/v1/webhooks/"+url.PathEscape(name)+"/forget")
	return err
}

// LogFormat reads the format of the event log, and whether it is being recovered.
func (c *Client) LogFormat(ctx context.Context) (LogFormat, error) {
	return get[LogFormat](ctx, c, "/v1/log", nil)
}

// EndRecovery lets a log that was restored from a backup sell. It is safe to repeat.
func (c *Client) EndRecovery(ctx context.Context) (LogFormat, error) {
	if _, err := c.text(ctx, http.MethodPost, "/v1/log/recovered"); err != nil {
		return LogFormat{}, err
	}
	return c.LogFormat(ctx)
}

// Caller reads the roles of the client's key or token.
func (c *Client) Caller(ctx context.Context) (Caller, error) {
	return get[Caller](ctx, c, "/v1/me", nil)
}

// Healthy asks /healthz.
func (c *Client) Healthy(ctx context.Context) error {
	_, err := c.text(ctx, http.MethodGet, "/healthz")
	return err
}

// Ready asks /readyz.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.text(ctx, http.MethodGet, "/readyz")
	return err
}

// Metrics reads the metrics, in Prometheus's text format.
func (c *Client) Metrics(ctx context.Context) (string, error) {
	return c.text(ctx, http.MethodGet, "/metrics")
}

// OpenAPI reads the API's description.
func (c *Client) OpenAPI(ctx context.Context) (string, error) {
	return c.text(ctx, http.MethodGet, "/openapi.yaml")
}
