package gateway

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "flashsale/proto/flashsale/v1"
)

func plantedBug() { panic("a planted bug") }

// logged collects a node's log.
type logged struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

func (l *logged) Write(line []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(line)
}

func (l *logged) attach(config *Config, _ *limits) {
	config.Logger = slog.New(slog.NewTextHandler(l, nil))
}

func (l *logged) requireStack(t *testing.T) {
	t.Helper()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	require.Regexp(t, `level=ERROR.*a planted bug.*gateway\.plantedBug`, l.text.String())
}

// brokenEngine panics once it has passed on a purchase in the sale "broken".
type brokenEngine struct{ Engine }

func (e brokenEngine) Purchase(sale string, purchases []*pb.Purchase) ([]*pb.Outcome, error) {
	if sale == "broken" {
		defer plantedBug()
	}
	return e.Engine.Purchase(sale, purchases)
}

func (e brokenEngine) Submit(sale string, purchases []*pb.Purchase, done func([]int, []*pb.Outcome)) {
	if sale == "broken" {
		defer plantedBug()
	}
	e.Engine.Submit(sale, purchases, done)
}

func TestAPanicWhileSubmittingLeavesTheOutcomeUnknown(t *testing.T) {
	t.Parallel()
	var log logged
	n := start(t, log.attach, func(config *Config, _ *limits) { config.Engine = brokenEngine{config.Engine} })
	n.createSale("broken", `{"stock":1}`)
	n.createSale("s", `{"stock":1}`)
	const body = `{"user_id":"ann"}`
	w := n.dial(head("POST /v1/sales/broken/reservations", len(body)) + body)
	w.read().refused(500, "internal_error").has("the outcome is unknown")
	log.requireStack(t)
	n.await("/v1/sales/broken/stock", `"held":1`)
	// The engine's late answer must not pass for that of the next request.
	w.write(head("POST /v1/sales/s/reservations", len(body)) + body).read().is(201).has(`"sale_id":"s"`)
}

type brokenRanks struct{ Views }

func (brokenRanks) Ahead(*pb.Reservation) (int64, bool) {
	plantedBug()
	return 0, false
}

func TestAPanicWhileRankingAnEntryFailsOnlyItsRequest(t *testing.T) {
	t.Parallel()
	var log logged
	n := start(t, log.attach, func(config *Config, _ *limits) { config.Views = brokenRanks{config.Views} })
	n.createSale("s", `{"stock":0,"waiting_list":true}`)
	const body = `{"user_id":"ann","wait":true}`
	const enter = "POST /v1/sales/s/reservations HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: k\r\nContent-Length: 29\r\n\r\n" + body
	w := n.dial(enter)
	w.read().is(201)
	w.write(enter).read().refused(500, "internal_error").has("the outcome is unknown")
	log.requireStack(t)
	w.write(head("GET /healthz", 0)).read().is(200)
}

func TestAPanicWhileAnsweringClosesOnlyItsConnection(t *testing.T) {
	t.Parallel()
	var log logged
	var broken atomic.Bool
	config, bounds := Config{}, limits{}
	n := start(t, log.attach, func(c *Config, l *limits) { config, bounds = *c, *l })
	server, err := newServer(config, bounds)
	require.NoError(t, err)
	for _, r := range server.routes {
		r.meter.seconds = prometheus.ObserverFunc(func(float64) {
			if broken.Load() {
				plantedBug()
			}
		})
	}
	require.NoError(t, server.Listen("127.0.0.1:0"))
	n.server = server
	n.createSale("s", `{"stock":2}`)
	bystander := n.dial(head("GET /healthz", 0))
	bystander.read().is(200)

	broken.Store(true)
	const body = `{"user_id":"ann"}`
	for _, request := range []string{
		head("POST /v1/sales/s/reservations", len(body)) + body, head("GET /v1/sales/s/stock", 0), head("GET /healthz", 0), head("GET /v1/sales", 0),
	} {
		n.dial(request).requireClosed()
	}
	broken.Store(false)
	log.requireStack(t)
	bystander.write(head("GET /healthz", 0)).read().is(200)
	awaitUsed(t, n.slots("/v1/sales"), 0)
	require.NoError(t, n.shutdown())
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) {
	plantedBug()
	return 0, nil
}

func TestAPanicWhileWritingCutsOnlyItsStream(t *testing.T) {
	t.Parallel()
	for name, produce := range map[string]func(context.Context, func([]byte) error) error{
		"a message": func(_ context.Context, send func([]byte) error) error { return send([]byte("\n")) },
		"a heartbeat": func(ctx context.Context, _ func([]byte) error) error { //nolint:unparam // The map fixes its type.
			<-ctx.Done()
			return nil
		},
	} {
		var log logged
		n := start(t, log.attach, func(_ *Config, l *limits) { l.heartbeat = time.Millisecond })
		ours, theirs := net.Pipe()
		_, err := (&stream{server: n.server, connection: ours, heartbeat: "\n", produce: produce}).WriteTo(brokenWriter{})
		assert.ErrorContains(t, err, "a planted bug", name)
		log.requireStack(t)
		require.NoError(t, theirs.Close())
	}
}
