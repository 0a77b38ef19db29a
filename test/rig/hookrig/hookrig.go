// Package hookrig is a webhook receiver that verifies each delivery with the Standard Webhooks library.
package hookrig

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/test/rig"
)

// Secret is what a Receiver verifies with.
const Secret = "whsec_YSBzZWNyZXQgZm9yIHRlc3RzLCBhbmQgZm9yIG5vIHNob3A="

// Delivery is one attempt that a Receiver has verified.
type Delivery struct {
	Request *http.Request
	Body    []byte
	Events  []events.Recorded
}

// Answer decides on a delivery. It may set headers, or wait for the end of the request.
type Answer func(header http.Header, d Delivery) (status int)

// Always answers with one status.
func Always(status int) Answer {
	return func(http.Header, Delivery) int { return status }
}

// Hang never answers.
func Hang(_ http.Header, d Delivery) int {
	<-d.Request.Context().Done()
	return http.StatusServiceUnavailable
}

// Receiver accepts every delivery until it is told otherwise. One that does not verify fails the test.
type Receiver struct {
	URL string

	t        testing.TB
	mutex    sync.Mutex
	answer   Answer
	limit    BodyLimit
	attempts []Delivery
	accepted []events.Recorded
}

// Start listens on loopback until the test ends.
func Start(t testing.TB) *Receiver {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(Secret)
	require.NoError(t, err)
	r := &Receiver{t: t, answer: Always(http.StatusNoContent)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.turnsAway(w, request) {
			return
		}
		body, err := io.ReadAll(request.Body)
		if err != nil { // The sender was stopped.
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		assert.NoError(t, verifier.Verify(body, request.Header))
		w.WriteHeader(r.take(w.Header(), Delivery{Request: request, Body: body, Events: parse(t, body)}))
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	r.URL = server.URL
	return r
}

func parse(t testing.TB, body []byte) (parsed []events.Recorded) {
	var delivery struct {
		Events []json.RawMessage `json:"events"`
	}
	assert.NoError(t, json.Unmarshal(body, &delivery))
	assert.NotEmpty(t, delivery.Events)
	assert.LessOrEqual(t, len(delivery.Events), 500)
	for _, line := range delivery.Events {
		e, err := codec.ParseLine(line)
		assert.NoError(t, err)
		parsed = append(parsed, e)
	}
	return parsed
}

func (r *Receiver) take(header http.Header, d Delivery) int {
	r.mutex.Lock()
	r.attempts = append(r.attempts, d)
	answer := r.answer
	r.mutex.Unlock()
	status := answer(header, d)
	if status/100 == 2 {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.accepted = append(r.accepted, d.Events...)
	}
	return status
}

// Answer applies to the deliveries that arrive from now on.
func (r *Receiver) Answer(answer Answer) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.answer = answer
}

// Attempts are the deliveries so far, accepted or not.
func (r *Receiver) Attempts() []Delivery {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.attempts)
}

// AwaitAttempts returns the deliveries once there are at least so many.
func (r *Receiver) AwaitAttempts(count int) []Delivery {
	r.t.Helper()
	rig.Await(r.t, "attempts to deliver", func() error {
		if made := len(r.Attempts()); made < count {
			return fmt.Errorf("%d of %d were made", made, count)
		}
		return nil
	})
	return r.Attempts()
}

// AwaitEvent returns the accepted events, repeats included, once one of them has e's id.
func (r *Receiver) AwaitEvent(e events.Recorded) (accepted []events.Recorded) {
	r.t.Helper()
	rig.Await(r.t, "the receiver to accept an event", func() error {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if accepted = slices.Clip(r.accepted); !slices.ContainsFunc(accepted, func(other events.Recorded) bool { return other.ID == e.ID }) {
			return fmt.Errorf("it has %d, but not %s", len(accepted), e.ID)
		}
		return nil
	})
	return accepted
}

// Require waits for the last of some events. Less its repeats, what was accepted up to that one must be exactly those.
func (r *Receiver) Require(expected []events.Recorded) {
	r.t.Helper()
	r.compare(expected, r.AwaitEvent(expected[len(expected)-1]))
}

// RequireAmongOthers is Require for a log that has lost events since they were sent.
func (r *Receiver) RequireAmongOthers(expected []events.Recorded) {
	r.t.Helper()
	kept := map[[16]byte]bool{}
	for _, e := range expected {
		kept[e.ID] = true
	}
	accepted := slices.Clone(r.AwaitEvent(expected[len(expected)-1]))
	r.compare(expected, slices.DeleteFunc(accepted, func(e events.Recorded) bool { return !kept[e.ID] }))
}

func (r *Receiver) compare(expected, accepted []events.Recorded) {
	r.t.Helper()
	last, seen, count := expected[len(expected)-1], map[[16]byte]bool{}, 0
	for _, e := range accepted {
		if seen[e.ID] || seen[last.ID] {
			continue
		}
		due := expected[count]
		due.Position = e.Position // A copy of the log has others.
		require.Equal(r.t, string(codec.AppendLine(nil, due)), string(codec.AppendLine(nil, e)), "event %d", count)
		seen[e.ID], count = true, count+1
	}
}
