package gateway

import (
	"context"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/follow"
	pb "flashsale/proto/flashsale/v1"
)

const refusedID = "0b6f0f5e-6c1d-4a53-9d0e-5b1a7c3e2f10"

var refusedEvent = follow.Refused{
	Mark: follow.Mark{Position: events.Position{Event: uuid.MustParse(refusedID)}}, Type: "SaleCreated", Sale: "boots", Bytes: 117000,
}

// fakeWebhooks take every command, unless it names the webhook "used" or another event than refusedEvent.
type fakeWebhooks struct{ statuses []WebhookStatus }

func (f *fakeWebhooks) Statuses() []WebhookStatus { return f.statuses }

func (*fakeWebhooks) Skip(_ context.Context, _ string, event uuid.UUID) (follow.Refused, bool, error) {
	if event != uuid.Nil && event != refusedEvent.ID() {
		return follow.Refused{}, false, pb.Refuse(pb.Refusal_wrong_status, "another event is refused")
	}
	return refusedEvent, false, nil
}

func (*fakeWebhooks) Forget(_ context.Context, name string) error {
	if name == "used" {
		return pb.Refuse(pb.Refusal_wrong_status, "a node still has the URL")
	}
	return nil
}

func TestWebhooksAreListed(t *testing.T) {
	require.JSONEq(t, `{"webhooks":[]}`, start(t).call("GET /v1/webhooks", "").body)

	n := start(t, func(config *Config, _ *limits) {
		config.Webhooks = &fakeWebhooks{[]WebhookStatus{
			{Name: "a1", URL: "https://shop.example", State: "live"},
			{Name: "b2", URL: "http://127.0.0.1:9000", State: "retrying", LagSeconds: 2.5, Failures: 3, Error: "it answered 500", Refused: refusedEvent, Skips: 1, Gone: true},
		}}
	})
	require.JSONEq(t, `{"webhooks":[
		{"name":"a1","url":"https://shop.example","state":"live","lag_seconds":0,"failures":0,"error":null,"refused_event":null,"skipped":0,"gone":false},
		{"name":"b2","url":"http://127.0.0.1:9000","state":"retrying","lag_seconds":2.5,"failures":3,"error":"it answered 500",
			"refused_event":{"id":"`+refusedID+`","type":"SaleCreated","sale_id":"boots","bytes":117000},"skipped":1,"gone":true}
	]}`, n.call("GET /v1/webhooks", "").body)
}

func TestASkipMayNameItsEvent(t *testing.T) {
	n := start(t)
	const route = "POST /v1/webhooks/a1/skip"
	for _, body := range []string{"", `{}`, `{"event_id":null}`, `{"event_id":"` + refusedID + `"}`, `{"event_id":" 0B6F0F5E-6C1D-4A53-9D0E-5B1A7C3E2F10 "}`} {
		require.JSONEq(t, `{"name":"a1","event":{"id":"`+refusedID+`","type":"SaleCreated","sale_id":"boots","bytes":117000}}`, n.call(route, body).body)
	}
	n.call(route, `{"event_id":"`+uuid.NewString()+`"}`).refused(409, "wrong_status")
	for _, body := range []string{`{"event_id":""}`, `{"event_id":7}`, `{"event_id":"` + uuid.Nil.String() + `"}`, `{"event":"` + refusedID + `"}`} {
		n.call(route, body).refused(422, "invalid_request")
	}
}

func TestAWebhookIsForgottenByName(t *testing.T) {
	n := start(t)
	n.call("POST /v1/webhooks/a1/forget", "").is(200)
	n.call("POST /v1/webhooks/used/forget", "").refused(409, "wrong_status")
}
