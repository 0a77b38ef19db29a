package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig/hookrig"
)

const (
	sentPerSale figure = "events sent for a sale"
	sentToStart figure = "sent to start, over the log"
)

// sellOnDouble counts the events that the double sends, until the order table is complete.
func (s *stack) sellOnDouble(b *testing.B) (f figures, sold int64) {
	c := crowd{seconds: lasting(8)}
	s.open(b, c, client.Terms{Stock: plenty})
	sent := s.double.Sent()
	f, t := s.measure(b, c, true)
	require.Zero(b, t.Refused)
	sold = s.taken(b, c).Held // wrk leaves out the last answers.
	f[sentPerSale] = float64(s.double.Sent()-sent) / float64(sold)
	return f, sold
}

// However many follow the log, a node should be sent each event once.
func BenchmarkEventStoreDBReads(b *testing.B) {
	restarted := entrant{"flashsale, and a node with empty views", func(b *testing.B) figures {
		s := onDouble.serve(b, current(b))
		f, sold := s.sellOnDouble(b)
		s.nodes[0].Kill() // So the agenda's checkpoint is no newer than after a crash.
		sent, began := s.double.Sent(), time.Now()
		fresh := stackAt(b, current(b).Serve(b, "--data", b.TempDir(), "--events", s.double.URL()).URL)
		fresh.probes, f[untilReady] = s.probes, time.Since(began).Seconds()*1000
		fresh.awaitOrders(b)
		f[sentToStart] = float64(s.double.Sent()-sent) / float64(sold)
		require.Equal(b, sold, fresh.audit(b).Reservations)
		return f
	}}
	followed := entrant{"flashsale, a webhook and ten feeds", func(b *testing.B) figures {
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
		b.Cleanup(receiver.Close)
		s := onDouble.serve(b, current(b), "--webhook", receiver.URL, "--webhook-secret", hookrig.Secret)
		for range 10 {
			feed, err := s.api.Open(b.Context(), client.Request{Method: http.MethodGet, Path: "/v1/events?follow=true"}) //nolint:bodyclose // It is deferred.
			require.NoError(b, err)
			defer feed.Body.Close()
			go func() { _, _ = io.Copy(io.Discard, feed.Body) }()
		}
		f, _ := s.sellOnDouble(b)
		return f
	}}
	r := race(b, restarted, followed)
	fmt.Printf("%s: %.2f (target: 1.1 or less)\n", sentPerSale, r.median(followed.name, sentPerSale))
	fmt.Printf("%s: %.2f (target: 1.2 or less)\n", sentToStart, r.median(restarted.name, sentToStart))
}
