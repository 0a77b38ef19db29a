package webhooks

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/hookrig"
)

func TestANewURLGetsEachLaterEventOnceAndInOrder(t *testing.T) {
	t.Parallel()
	log, receiver := newLog(t), hookrig.Start(t)
	log.sell(5)
	before := log.Last()
	h := run(t, configFor(t, log.store, receiver.URL))
	log.Append(events.SaleStream("lamps"), storetest.Samples())
	log.sell(1300)
	all := log.After(before)
	receiver.Require(all)
	require.Len(t, receiver.AwaitEvent(all[len(all)-1]), len(all))

	first := receiver.Attempts()[0]
	require.Equal(t, "application/json", first.Request.Header.Get("Content-Type"))
	require.True(t, strings.HasPrefix(string(first.Body), `{"events":[`+strings.TrimSpace(string(codec.AppendLine(nil, all[0])))))
	awaitStatus(t, h, func(s Status) bool { return s == Status{Name: s.Name, URL: receiver.URL, State: stateLive} })
	require.NoError(t, h.Health())
}

func TestARetryHasTheSameIDAndBodyAndWaitsAsAsked(t *testing.T) {
	t.Parallel()
	log, receiver := newLog(t), hookrig.Start(t)
	receiver.Answer(func(header http.Header, _ hookrig.Delivery) int {
		header.Set("Retry-After", "1")
		return http.StatusTooManyRequests
	})
	h := run(t, configFor(t, log.store, receiver.URL))
	sold := log.sell(3)
	status := awaitStatus(t, h, func(s Status) bool { return s.State == stateRetrying && s.LagSeconds > 0 })
	require.Equal(t, "the receiver answered 429 Too Many Requests", status.Error)
	require.ErrorContains(t, h.Health(), "429")
	require.False(t, h.passed(t, sold[0].Position))

	sold = append(sold, log.sell(3)...)
	receiver.Answer(hookrig.Always(http.StatusAccepted))
	receiver.Require(sold)
	attempts := receiver.Attempts()
	first, second, last := attempts[0].Request.Header, attempts[1].Request.Header, attempts[len(attempts)-1].Request.Header
	require.Equal(t, attempts[0].Body, attempts[1].Body)
	require.Equal(t, first.Get("webhook-id"), second.Get("webhook-id"))
	require.Greater(t, second.Get("webhook-timestamp"), first.Get("webhook-timestamp"))
	require.NotEqual(t, first.Get("webhook-id"), last.Get("webhook-id"))
	require.Zero(t, awaitState(t, h, stateLive).Failures)
	awaitPassed(t, h, log.Last())
}

func TestRetryAfterIsBounded(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, expected := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "7": 7 * time.Second, "86400": time.Minute, "99999999999999999999": time.Minute,
		"Tue, 01 Jan 2030 00:00:09 GMT": 9 * time.Second, "Mon, 01 Jan 2029 00:00:00 GMT": 0, "Wed, 01 Jan 2031 00:00:00 GMT": time.Minute,
	} {
		require.Equal(t, expected, retryAfter(header, now), header)
	}
}

func TestAHangingReceiverHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	log, hanging, healthy := newLog(t), hookrig.Start(t), hookrig.Start(t)
	hanging.Answer(hookrig.Hang)
	h := run(t, configFor(t, log.store, hanging.URL, healthy.URL))
	sold := log.sell(8400)
	healthy.Require(sold)
	require.Len(t, hanging.AwaitAttempts(1), 1)
	require.False(t, h.passed(t, sold[0].Position))
}

func TestAnAttemptTimesOut(t *testing.T) {
	t.Parallel()
	log, receiver, impatient := newLog(t), hookrig.Start(t), quick
	impatient.attempt = 300 * time.Millisecond
	receiver.Answer(hookrig.Hang)
	h := runTimed(t, configFor(t, log.store, receiver.URL), impatient)
	sold := log.sell(1)
	require.Regexp(t, "^the receiver did not answer within 300ms", awaitState(t, h, stateRetrying).Error)
	receiver.Answer(hookrig.Always(http.StatusOK))
	receiver.Require(sold)
}

func TestAnAnswerWithoutEndStillAccepts(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = http.NewResponseController(w).Flush()
		for r.URL.Path == "/flood" && r.Context().Err() == nil {
			_, _ = w.Write(make([]byte, 4096))
		}
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	log, patient := newLog(t), quick
	patient.attempt = time.Hour
	h := runTimed(t, configFor(t, log.store, server.URL+"/flood", server.URL+"/stall"), patient)
	awaitPassed(t, h, log.sell(1)[0].Position)
}

func TestARedirectIsAFailure(t *testing.T) {
	t.Parallel()
	log, receiver, elsewhere := newLog(t), hookrig.Start(t), hookrig.Start(t)
	receiver.Answer(func(header http.Header, _ hookrig.Delivery) int {
		header.Set("Location", elsewhere.URL)
		return http.StatusTemporaryRedirect
	})
	h := run(t, configFor(t, log.store, receiver.URL))
	log.sell(1)
	require.Contains(t, awaitStatus(t, h, func(s Status) bool { return s.Failures > 2 }).Error, "redirects are not followed")
	require.Empty(t, elsewhere.Attempts())
}

func TestABodyIsBoundedButALargeEventGoesAlone(t *testing.T) {
	event := func(payload events.Payload) events.Recorded {
		return events.Recorded{Event: events.New(payload, time.Now()), Stream: events.SegmentStream("lamps", 0)}
	}
	small, large := event(&pb.StockReserved{UserId: "a"}), event(&pb.StockReserved{UserId: strings.Repeat("a", 1000)})
	filtered, types := event(&pb.StockAdjusted{}), typeFilter{"StockReserved": true}
	line := strings.TrimSpace(string(codec.AppendLine(nil, small)))
	b := firstBatch([]events.Recorded{small, filtered, small, large}, types, 3*len(line))
	require.Equal(t, `{"events":[`+line+","+line+`]}`, string(b.body))
	require.Equal(t, 3, b.covered)
	require.Equal(t, 1, firstBatch([]events.Recorded{large, small}, types, 50).events)
	require.Equal(t, maxDeliveryEvents, firstBatch(slices.Repeat([]events.Recorded{small}, 501), types, maxDeliveryBytes).events)
}

func TestEverySecretSigns(t *testing.T) {
	t.Parallel()
	const next, unused = "whsec_dGhlIHNlY3JldCB0aGF0IGNvbWVzIG5leHQgaW4gdHVybg==", "whsec_b25lIHRoYXQgdGhlIG5vZGUgZG9lcyBub3QgaGF2ZQ=="
	log, receiver := newLog(t), hookrig.Start(t)
	config := configFor(t, log.store, receiver.URL)
	config.Secrets = []string{next + ", " + hookrig.Secret + "\n"}
	run(t, config)
	log.sell(1)
	d := receiver.AwaitAttempts(1)[0]
	for secret, valid := range map[string]bool{next: true, unused: false} {
		verifier, err := standardwebhooks.NewWebhook(secret)
		require.NoError(t, err)
		require.Equal(t, valid, verifier.Verify(d.Body, d.Request.Header) == nil)
	}
}

func TestOtherTypesArePassedAndChangingThemKeepsThePlace(t *testing.T) {
	t.Parallel()
	log, receiver := newLog(t), hookrig.Start(t)
	config := configFor(t, log.store, receiver.URL)
	config.Types = []string{"StockAdjusted", " SaleCreated"}
	h := run(t, config)
	log.sell(5)
	log.Append(events.SaleStream("lamps"), []events.Event{events.New(&pb.StockAdjusted{Delta: 1}, time.Now())})
	log.sell(5)
	awaitPassed(t, h, log.Last())
	require.NoError(t, h.Close())

	expected := append(log.Read(events.SaleStream("lamps"), 0), log.sell(2)...)
	run(t, configFor(t, log.store, receiver.URL))
	receiver.Require(expected)
}

func TestOnlyTheOriginOfAURLIsShown(t *testing.T) {
	t.Parallel()
	var authorized atomic.Bool
	quoting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		authorized.Store(user == "private-user" && password == "private/password" && r.RequestURI == "/private-path?token=private,x")
		if connection, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = fmt.Fprintf(connection, "POST %s HTTP/1.1\r\n\r\n", r.RequestURI)
			_ = connection.Close()
		}
	}))
	t.Cleanup(quoting.Close)
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)

	log, logged, metrics := newLog(t), new(transcript), prometheus.NewRegistry()
	config := configFor(t, log.store)
	for _, origin := range []string{quoting.URL, untrusted.URL, "http://" + rig.FreeAddress(t)} {
		config.URLs = append(config.URLs, strings.Replace(origin, "://", "://private-user:private%2Fpassword@", 1)+"/private-path?token=private,x")
	}
	config.Logger, config.Metrics = slog.New(slog.NewTextHandler(logged, nil)), metrics
	h := run(t, config)
	log.sell(1)
	awaitStatus(t, h, func(Status) bool {
		return !slices.ContainsFunc(h.Statuses(), func(s Status) bool { return s.Failures == 0 })
	})
	shown := fmt.Sprint(h.Statuses(), h.Health())
	require.NoError(t, h.Close())
	require.True(t, authorized.Load())
	for _, cause := range []string{"did not answer in HTTP", "certificate", "refused"} {
		require.Contains(t, shown, cause)
	}

	families, err := metrics.Gather()
	require.NoError(t, err)
	require.Len(t, families, 5)
	names, err := log.store.CheckpointNames(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, names, 3)
	for _, name := range names {
		stored, err := log.store.ReadCheckpoint(t.Context(), name)
		require.NoError(t, err)
		shown += name + string(stored.Value)
	}
	require.NotContains(t, fmt.Sprint(shown, families, logged.text), "private")
}
