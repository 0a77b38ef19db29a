package output

import "github.com/go-faster/jx"

// Webhook is how delivery to one URL stands.
type Webhook struct {
	Name, URL, State string
	LagSeconds       float64
	Failures         int64
	Error            string
}

// Webhooks writes the answer of GET /v1/webhooks.
func Webhooks(w *jx.Writer, webhooks []Webhook) {
	list(w, `{"webhooks":`, webhooks, func(w *jx.Writer, webhook Webhook) {
		text(w, `{"name":`, webhook.Name)
		text(w, `,"url":`, webhook.URL)
		text(w, `,"state":`, webhook.State)
		w.RawStr(`,"lag_seconds":`)
		w.Float64(webhook.LagSeconds)
		whole(w, `,"failures":`, webhook.Failures)
		textOrNull(w, `,"error":`, webhook.Error)
		w.ObjEnd()
	})
	w.ObjEnd()
}
