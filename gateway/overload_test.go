package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
)

func TestEveryErrorOfHTTPIsAProblem(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.call("GET /v2/sales", "").refused(404, "not_found")
	assert.Equal(t, "GET, HEAD, PUT, PATCH, DELETE", n.call("POST /v1/sales/s", "").refused(405, "method_not_allowed").header.Get("Allow"))
	n.call("GET /healthz", "", "Cookie", strings.Repeat("x", 100_000)).refused(431, "too_large")
	const put = "PUT /v1/sales/s HTTP/1.1\r\nHost: localhost\r\n"
	for _, text := range []string{
		"hello\r\n\r\n", "GET /healthz HTTP/1.1\r\n\r\n", put + "Bad Header\r\n\r\n", put + "Content-Length: -4\r\n\r\n",
		put + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n{}", put + "Transfer-Encoding: chunked\r\n\r\nzz\r\n",
	} {
		w := n.dial(text)
		w.read().refused(400, "malformed_request")
		w.requireClosed()
	}
}

func TestABodyHasOneLimitHoweverItIsSent(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"stock":1}`)
	padded := func(size int) string { return strings.Repeat(" ", size-11) + `{"stock":1}` }
	for _, change := range []func(*http.Request){
		func(*http.Request) {},
		func(r *http.Request) { r.ContentLength = -1 },
		func(r *http.Request) { r.Header.Set("Expect", "100-continue") },
		func(r *http.Request) { r.Header.Set("Content-Type", "application/x-www-form-urlencoded") },
		func(r *http.Request) { r.Header.Set("Content-Type", "multipart/form-data; boundary=x") },
	} {
		for size, status := range map[int]int{11: 200, smallBytes: 200, smallBytes + 1: 200, maxCatalogueBytes: 200, maxCatalogueBytes + 1: 413} {
			request := n.request("PUT /v1/sales/s", padded(size))
			change(request)
			n.send(request).is(status)
		}
	}
	// This client reads nothing until it has sent everything.
	n.dial(head("PUT /v1/sales/s", 9<<20)+padded(9<<20)).read().refused(413, "too_large")
	n.dial(head("PUT /v1/sales/s", 1<<40)+padded(smallBytes)).read().refused(413, "too_large")
	awaitUsed(t, &n.server.largeBodies, 0)
}

func TestAnUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	inner := head("GET /openapi.yaml", 0)
	w := n.dial(head("PUT /v1/sales/s", len(inner)) + inner + head("GET /healthz", 0))
	w.read().is(401)
	w.read().has(`{"ok":true}`)
	w.write(head("PUT /v1/sales/s", smallBytes+len(inner)) + strings.Repeat(" ", smallBytes) + inner).read().is(401)
	w.requireClosed()
}

func TestSlowAndIdleConnectionsAreClosed(t *testing.T) {
	t.Parallel()
	n := start(t, func(c *Config, l *limits) { l.readTimeout, c.IdleTimeout = 2*time.Second, time.Second })
	idle := n.dial(head("GET /healthz", 0))
	for _, w := range []wire{
		n.dial(""), n.dial("GET /healthz HTTP/1.1\r\nHo"), n.dial(head("PUT /v1/sales/s", 11) + "{"),
		n.dial(head("PUT /v1/sales/s", maxBodyBytes) + strings.Repeat(" ", 2*smallBytes)),
	} {
		w.read().refused(408, "request_timeout")
		w.requireClosed()
	}
	idle.read().is(200)
	idle.requireClosed()
	awaitUsed(t, &n.server.listener.open, 0)
}

func TestACrowdOfConnectionsLeavesRoomForConfirmations(t *testing.T) {
	t.Parallel()
	n := start(t, func(_ *Config, l *limits) { l.connections, l.readTimeout = 16, testTimeout })
	n.createSale("s", `{"stock":100,"per_user_limit":0}`)
	reservation := n.reserve("s", "ann")
	n.client.CloseIdleConnections()
	open := &n.server.listener.open
	awaitUsed(t, open, 0)

	// Buyers who would all keep their connections can keep only 14.
	const purchase = `{"user_id":"bob"}`
	for i := range int64(20) {
		n.dial(head("POST /v1/sales/s/reservations", len(purchase)) + purchase).read().is(201)
		awaitUsed(t, open, min(i+1, 14))
	}
	payments := n.dial(head("POST "+reservation+"/confirm", 0))
	payments.read().is(200)
	n.call("GET /v1/sales/s/stock/live", "").refused(503, "busy")
	awaitUsed(t, open, 15)

	n.dial("")
	awaitUsed(t, open, 16)
	assert.Equal(t, "1", n.call("GET /healthz", "").refused(503, "busy").header.Get("Retry-After"))
	payments.write(head("POST "+reservation+"/refund", 0)).read().is(200)
}

func TestLargeBodiesShareABoundThatSmallOnesIgnore(t *testing.T) {
	t.Parallel()
	n := start(t, func(_ *Config, l *limits) { l.largeBodyBytes, l.readTimeout = maxBodyBytes, testTimeout })
	n.createSale("s", `{"stock":1000}`)
	const batch = "POST /v1/sales/s/reservations/batch"
	slow := n.dial(head(batch, maxBodyBytes) + strings.Repeat(" ", maxBodyBytes-1))
	awaitUsed(t, &n.server.largeBodies, maxBodyBytes)
	n.call(batch, batchOf(500)).refused(503, "busy")
	n.call("POST "+n.reserve("s", "ann")+"/confirm", `{"reference":"paid"}`).is(200)
	require.NoError(t, slow.Close())
	awaitUsed(t, &n.server.largeBodies, 0)
	n.call(batch, batchOf(500)).is(200)
}

// It measures the whole process, so it runs alone.
func TestASlowConnectionCostsLittleWhateverItAnnounces(t *testing.T) {
	const connections, mostBytesEach = 400, 96 << 10
	n := start(t, func(_ *Config, l *limits) { l.readTimeout = testTimeout })
	inUse := func() int64 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return int64(memory.HeapInuse + memory.StackInuse)
	}
	before := inUse()
	for range connections {
		n.dial(head("PUT /v1/sales/s", maxBodyBytes) + strings.Repeat(" ", smallBytes+1))
	}
	rig.Await(t, "the bodies to be begun", func() error {
		if n.server.listener.open.used.Load() < connections || n.server.largeBodies.used.Load() <= connections*smallBytes {
			return errors.New("some are not")
		}
		return nil
	})
	assert.Less(t, (inUse()-before)/connections, int64(mostBytesEach))
	n.createSale("s", `{"stock":1}`)
}

// hookedEngine calls a function before each purchase of a real engine.
type hookedEngine struct {
	Engine
	before func(purchases []*pb.Purchase)
}

func (e hookedEngine) Purchase(sale string, purchases []*pb.Purchase) ([]*pb.Outcome, error) {
	e.before(purchases)
	return e.Engine.Purchase(sale, purchases)
}

func (e hookedEngine) Submit(sale string, purchases []*pb.Purchase, done func([]int, []*pb.Outcome)) {
	go func() {
		e.before(purchases)
		e.Engine.Submit(sale, purchases, done)
	}()
}

// holdBatches keeps purchases of more than one buyer waiting until released is closed.
func holdBatches(arrived chan<- struct{}, released <-chan struct{}) func(*Config, *limits) {
	return func(config *Config, _ *limits) {
		config.Engine = hookedEngine{config.Engine, func(purchases []*pb.Purchase) {
			if len(purchases) > 1 {
				arrived <- struct{}{}
				<-released
			}
		}}
	}
}

func (n node) sendBatch() wire {
	return n.dial(head("POST /v1/sales/s/reservations/batch", len(batchOf(2))) + batchOf(2))
}

func TestExcessBatchesAreBusyWhileConfirmationsGoOn(t *testing.T) {
	t.Parallel()
	for _, tighten := range []func(*Config, *limits){
		func(_ *Config, l *limits) { l.batches = 1 },
		func(_ *Config, l *limits) { l.batchedPurchases = 3 },
	} {
		arrived, released := make(chan struct{}, 1), make(chan struct{})
		n := start(t, holdBatches(arrived, released), tighten)
		n.createSale("s", `{"stock":10}`)
		waiting := n.sendBatch()
		<-arrived
		n.sendBatch().read().refused(503, "busy")
		n.call("POST "+n.reserve("s", "ann")+"/confirm", "").is(200)
		close(released)
		waiting.read().is(200)
		awaitUsed(t, &n.server.batched, 0)
	}
}

func TestShutdownAnswersWhatHasBegunAndEndsStreams(t *testing.T) {
	t.Parallel()
	arrived, released := make(chan struct{}, 1), make(chan struct{})
	n := start(t, holdBatches(arrived, released), withFollow(endlessly), func(_ *Config, l *limits) {
		l.readTimeout, l.writeTimeout = time.Hour, time.Hour
	})
	n.createSale("s", `{"stock":10}`)
	live, waiting := n.open("/v1/sales/s/stock/live"), n.sendBatch()
	nextData(t, live)
	stalledFeed := n.open("/v1/events?follow=true")
	n.dial(head("PUT /v1/sales/slow", 11) + "{")
	<-arrived

	stopped := make(chan error, 1)
	go func() { stopped <- n.shutdown() }()
	_, err := io.ReadAll(live)
	require.NoError(t, err)
	awaitUsed(t, &n.server.listener.open, 1)
	assert.Empty(t, stopped)
	close(released)
	waiting.read().is(200).has(`"status":201`)
	require.NoError(t, <-stopped)
	_, err = io.Copy(io.Discard, stalledFeed)
	require.Error(t, err, "a feed that was cut short must not look complete")
}

func TestShutdownCutsWhatOutlastsItsContext(t *testing.T) {
	t.Parallel()
	arrived, released := make(chan struct{}, 1), make(chan struct{})
	defer close(released)
	n := start(t, holdBatches(arrived, released))
	waiting := n.sendBatch()
	<-arrived
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, n.server.Shutdown(ctx), context.Canceled)
	waiting.requireClosed()
}

func TestShutdownAnswersAPendingPurchaseOrCutsItOff(t *testing.T) {
	t.Parallel()
	for _, patient := range []bool{true, false} {
		arrived, released := make(chan struct{}, 1), make(chan struct{})
		n := startWithSale(t, func(config *Config, _ *limits) {
			config.Engine = hookedEngine{config.Engine, func([]*pb.Purchase) {
				arrived <- struct{}{}
				<-released
			}}
		})
		idle, waiting := n.dial(stockRead), n.dial(purchaseOf("ann"))
		idle.read().is(200)
		<-arrived
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stopped := make(chan error, 1)
		go func() { stopped <- n.server.Shutdown(ctx) }()
		idle.requireClosed()
		if patient {
			assert.Empty(t, stopped)
			close(released)
			waiting.read().is(201)
			require.NoError(t, <-stopped)
		} else {
			cancel()
			require.ErrorIs(t, <-stopped, context.Canceled)
			defer close(released)
		}
		waiting.requireClosed()
	}
}

type brokenViews struct{ Views }

func (brokenViews) Orders(context.Context, *pb.OrderQuery) (*pb.OrderPage, error) {
	return nil, errors.New("db-7 refused the connection")
}

func TestFaultsAreProblemsWhoseCausesStayInTheLog(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	n := start(t, withKeys, func(config *Config, _ *limits) {
		config.Access.AdminKeys = []string{"hunter2-of-sixteen-bytes"}
		config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		config.Views = brokenViews{config.Views}
		config.Engine = hookedEngine{config.Engine, func([]*pb.Purchase) { panic("a planted bug") }}
	})
	assert.NotContains(t, n.call("GET /v1/orders", "").refused(503, "busy").body, "db-7")
	assert.NotContains(t, n.call("POST /v1/sales/s/reservations/batch", batchOf(1)).refused(500, "internal_error").body, "planted")
	awaitUsed(t, n.slots("/v1/sales/s/reservations/batch"), 0)
	for _, text := range []string{"GET / HTTP/1.1\r\nAuthorization Bearer hunter2\r\n\r\n", "GET / HTTP/1.1\r\nAuthorization: Bearer hunter2\x00\r\n\r\n", "Bearer hunter2\r\n\r\n"} {
		w := n.dial(text)
		assert.NotContains(t, w.read().is(400).body, "hunter2")
		require.NoError(t, w.Close())
	}
	n.call("GET /healthz", "").is(200)
	require.NoError(t, n.shutdown())
	assert.Contains(t, log.String(), "db-7 refused")
	assert.Contains(t, log.String(), "a planted bug")
	assert.NotContains(t, log.String(), "hunter2")
}
