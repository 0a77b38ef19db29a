package bench

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/hookrig"
)

const webhookLag figure = "webhook behind, ms"

// lagMeter is a receiver that verifies each delivery, and keeps the greatest age of one's first event.
type lagMeter struct {
	mutex sync.Mutex
	worst time.Duration
	heard string
}

func (m *lagMeter) serve(b *testing.B) http.HandlerFunc {
	verifier, err := standardwebhooks.NewWebhook(hookrig.Secret)
	require.NoError(b, err)
	return func(_ http.ResponseWriter, r *http.Request) {
		body := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, body); err != nil {
			return // The node was stopped.
		}
		assert.NoError(b, verifier.Verify(body, r.Header))
		_, rest, _ := bytes.Cut(body, []byte(`"time":"`))
		first, err := time.Parse(time.RFC3339, string(rest[:len(events.TimeLayout)]))
		assert.NoError(b, err)
		const member = `"position":"`
		last, _, _ := bytes.Cut(body[bytes.LastIndex(body, []byte(member))+len(member):], []byte(`"`))
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.worst, m.heard = max(m.worst, time.Since(first)), string(last)
	}
}

// The receivers run in this process, and so share the node's cores.
func BenchmarkWebhook(b *testing.B) {
	sellWith := func(b *testing.B, receiver http.HandlerFunc) (*stack, figures) {
		server := httptest.NewServer(receiver)
		b.Cleanup(server.Close)
		s := embedded(b, "--webhook", server.URL, "--webhook-secret", hookrig.Secret)
		return s, s.sell(b, crowd{}, client.Terms{Stock: plenty})
	}
	healthy := entrant{"with a webhook", func(b *testing.B) figures {
		var meter lagMeter
		s, f := sellWith(b, meter.serve(b))
		end := s.position(b)
		rig.Await(b, "the receiver to have everything", func() error {
			meter.mutex.Lock()
			defer meter.mutex.Unlock()
			if f[webhookLag] = meter.worst.Seconds() * 1000; meter.heard != end {
				return errors.New("it is behind")
			}
			return nil
		})
		return f
	}}
	hanging := entrant{"with one that hangs", func(b *testing.B) figures {
		_, f := sellWith(b, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})
		return f
	}}
	without := ours("without a webhook", embeddedStores, crowd{}, 0)
	r := race(b, without, healthy, hanging)
	r.ratio(soldRate, healthy.name, without.name, "none; the lag stays under a second")
	r.ratio(soldRate, hanging.name, without.name, "about 1")
}
