package gateway

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/codec"
	pb "flashsale/proto/flashsale/v1"
)

func nextLine(t *testing.T, stream *bufio.Reader, prefix string) string {
	t.Helper()
	for {
		line, err := stream.ReadString('\n')
		require.NoError(t, err)
		if strings.HasPrefix(line, prefix) {
			return line
		}
	}
}

func nextData(t *testing.T, stream *bufio.Reader) string {
	t.Helper()
	data := strings.TrimPrefix(nextLine(t, stream, "data: "), "data: ")
	requireSchema(t, "Stock", data)
	return data
}

func (n node) slots(path string) *quota {
	return n.server.routesAt([]byte(path))[0].slots
}

func TestLiveStockSendsTheLatestAtMostTenTimesASecond(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"stock":100,"per_user_limit":0}`)
	began := time.Now()
	live := n.open("/v1/sales/s/stock/live")
	assert.JSONEq(t, n.call("GET /v1/sales/s/stock", "").body, nextData(t, live))
	for range 100 {
		n.reserve("s", "ann")
		time.Sleep(10 * time.Millisecond) // Spreads the changes over many of the stream's intervals.
	}
	changes := 1
	for !strings.Contains(nextData(t, live), `"state":"sold_out"`) {
		changes++
	}
	assert.LessOrEqual(t, changes, int(time.Since(began).Seconds()*10))
}

func TestStreamsOutliveTimeoutsOnHeartbeats(t *testing.T) {
	t.Parallel()
	const timeout, heartbeat = 2 * time.Second, 100 * time.Millisecond
	n := start(t, func(_ *Config, l *limits) {
		l.readTimeout, l.writeTimeout, l.idleTimeout, l.heartbeat = timeout, timeout, timeout, heartbeat
	})
	n.createSale("s", `{"stock":1}`)
	live, feed := n.open("/v1/sales/s/stock/live"), n.open("/v1/events?follow=true")
	nextData(t, live)
	for range timeout/heartbeat + 5 {
		nextLine(t, live, ":")
		nextLine(t, feed, "\n")
	}
	n.reserve("s", "ann")
	assert.Contains(t, nextData(t, live), `"held":1`)
	for line := ""; !strings.Contains(line, `"type":"StockReserved"`); {
		line = nextLine(t, feed, "{")
	}
}

func TestStreamsAreBoundedAndGiveBackTheirPlaces(t *testing.T) {
	t.Parallel()
	n := start(t, func(_ *Config, l *limits) { l.liveStreams, l.feeds, l.heartbeat = 1, 1, time.Hour })
	n.createSale("s", `{"stock":1}`)
	for _, path := range []string{"/v1/sales/s/stock/live", "/v1/events"} {
		n.call("HEAD "+path, "").is(200)
		awaitUsed(t, n.slots(path), 0)
		reader := n.dial(head("GET "+path+"?follow=true", 0))
		awaitUsed(t, n.slots(path), 1)
		n.call("GET "+path, "").refused(503, "busy")
		require.NoError(t, reader.Close())
		awaitUsed(t, n.slots(path), 0)
	}
	n.server.watchers.mutex.Lock()
	defer n.server.watchers.mutex.Unlock()
	assert.Empty(t, n.server.watchers.bySale)
}

func TestASlowReaderOfLiveStockDelaysNobody(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.createSale("s", `{"stock":3,"per_user_limit":0}`)
	// A socket would take many minutes of messages to fill, so the stall is put right behind the stream.
	page, err := n.server.stockPage("s", time.Now())
	require.NoError(t, err)
	stalled := make(chan struct{})
	go func() {
		_ = n.server.relayStock(t.Context(), "s", nil, page, func([]byte) error {
			close(stalled)
			<-t.Context().Done()
			return io.ErrClosedPipe
		})
	}()
	<-stalled
	live := n.open("/v1/sales/s/stock/live")
	nextData(t, live)
	for _, held := range []string{`"held":1`, `"held":2`, `"held":3`} {
		n.reserve("s", "ann")
		assert.Contains(t, nextData(t, live), held)
	}
}

func TestTheFeedResumesAfterAnyOfItsPositions(t *testing.T) {
	t.Parallel()
	n := start(t)
	n.call("GET /v1/events", "").is(200)
	n.createSale("a", `{"stock":4000}`)
	n.createSale("b", `{"stock":10}`)
	n.call("POST /v1/sales/a/reservations/batch", batchOf(200)).is(200)
	n.reserve("b", "ann")
	read := func(query string) []string {
		lines := slices.Collect(strings.Lines(n.call("GET /v1/events?"+query, "").is(200).body))
		return slices.DeleteFunc(lines, func(line string) bool { return line == "\n" })
	}
	all := read("")
	require.Len(t, all, 204)
	assert.Equal(t, []string{all[2], all[203]}, read("sale_id=b"))
	for _, i := range []int{0, 150, 203} {
		e, err := codec.ParseLine([]byte(all[i]))
		require.NoError(t, err)
		assert.True(t, slices.Equal(all[i+1:], read("after="+e.Position.String())), "after event %d", i)

		foreign, beyond := e.Position, e.Position
		foreign.Event[0]++
		beyond.Major += 1 << 40
		for _, after := range []string{foreign.String(), beyond.String(), "17"} {
			n.call("GET /v1/events?after="+after, "").refused(409, "cursor_invalid")
			n.call("GET /v1/events?follow=true&after="+after, "").refused(409, "cursor_invalid")
		}
	}
}

// scriptedLog is a log whose Follow the test writes.
type scriptedLog struct {
	events.Store
	follow events.Pages
}

func (l scriptedLog) Follow(_ context.Context, _ events.Position) events.Pages {
	return l.follow
}

func withFollow(follow events.Pages) func(*Config, *limits) {
	return func(config *Config, _ *limits) { config.Log = scriptedLog{config.Log, follow} }
}

var anEvent = []events.Recorded{{Event: events.New(&pb.StockReserved{}, time.Now()), Stream: events.SegmentStream("s", 0)}}

func TestAFailureOfTheLogAbortsTheFeed(t *testing.T) {
	t.Parallel()
	for _, fail := range []func() error{func() error { return errors.New("the disk is gone") }, func() error { panic("a bug") }} {
		n := start(t, withFollow(func(yield func([]events.Recorded, error) bool) {
			if yield(anEvent, nil) {
				yield(nil, fail())
			}
		}))
		n.createSale("s", `{"stock":1}`)
		body, err := io.ReadAll(n.open("/v1/events"))
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		assert.Contains(t, string(body), "StockReserved")
		awaitUsed(t, n.slots("/v1/events"), 0)
	}
}

func endlessly(yield func([]events.Recorded, error) bool) {
	page := slices.Repeat(anEvent, 100)
	for more := true; more; {
		more = yield(page, nil)
	}
}

func TestAStalledReaderOfTheFeedIsCutOff(t *testing.T) {
	t.Parallel()
	ended := make(chan struct{})
	n := start(t, func(_ *Config, l *limits) { l.writeTimeout = 500 * time.Millisecond }, withFollow(func(yield func([]events.Recorded, error) bool) {
		defer close(ended)
		endlessly(yield)
	}))
	n.dial(head("GET /v1/events?follow=true", 0))
	<-ended // The client neither reads nor hangs up, so only the timeout can end the read.
	awaitUsed(t, &n.server.listener.open, 0)
}

// openAsHTTP10 asks as nginx does unless it is told otherwise. The body is all that follows the header.
func (n node) openAsHTTP10(line string) wire {
	n.t.Helper()
	w := n.dial(line + " HTTP/1.0\r\nHost: localhost\r\nConnection: close\r\n\r\n")
	require.Contains(n.t, nextLine(n.t, w.reader, ""), " 200 OK")
	for header := ""; header != "\r\n"; header = nextLine(n.t, w.reader, "") {
		require.NotRegexp(n.t, "(?i)^(transfer-encoding|content-length)", header)
	}
	return w
}

func TestAReaderOfHTTP10GetsStreamsWithoutChunks(t *testing.T) {
	t.Parallel()
	n := start(t, func(_ *Config, l *limits) { l.heartbeat = time.Hour })
	n.createSale("s", `{"stock":1}`)
	feed, err := io.ReadAll(n.openAsHTTP10("GET /v1/events").reader)
	require.NoError(t, err)
	assert.Equal(t, n.call("GET /v1/events", "").has("SaleCreated").body, string(feed))
	n.openAsHTTP10("HEAD /v1/events?follow=true").requireClosed()
	awaitUsed(t, n.slots("/v1/events"), 0)

	live := n.openAsHTTP10("GET /v1/sales/s/stock/live")
	assert.Regexp(t, `^data: {.*"held":0`, nextLine(t, live.reader, ""))
	n.reserve("s", "ann")
	assert.Contains(t, nextData(t, live.reader), `"held":1`)
	require.NoError(t, live.Close())
	awaitUsed(t, n.slots("/v1/sales/s/stock/live"), 0)
}

func TestAReaderOfHTTP10CanTellACutFeedFromAWholeOne(t *testing.T) {
	t.Parallel()
	n := start(t)
	followed := n.openAsHTTP10("GET /v1/events?follow=true")
	require.NoError(t, n.shutdown())
	_, err := io.ReadAll(followed.reader)
	require.ErrorIs(t, err, syscall.ECONNRESET)
}
