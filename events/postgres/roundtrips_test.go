package postgres_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/actors"
	"flashsale/actors/rules"
	"flashsale/events"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
)

// wire counts the round trips that run a statement. That leaves out what a connection does only when it is new or has been idle.
type wire struct {
	roundTrips atomic.Int64
	// held keeps requests from the server while it is locked.
	held sync.RWMutex
}

// tap returns a URL that leads to a database through a wire.
func tap(t *testing.T, direct string) (*wire, string) {
	parsed, err := url.Parse(direct)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	w := new(wire)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go w.carry(t.Context(), client, parsed.Host)
		}
	}()
	return w, strings.Replace(direct, parsed.Host, listener.Addr().String(), 1)
}

func (w *wire) carry(ctx context.Context, client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	from, to := pgproto3.NewBackend(client, client), pgproto3.NewFrontend(server, server)
	executes := false
	for message, err := from.ReceiveStartupMessage(); err == nil; message, err = from.Receive() {
		switch message.(type) {
		case *pgproto3.Execute:
			executes = true
		case *pgproto3.Sync:
			if executes {
				w.roundTrips.Add(1)
			}
			executes = false
		}
		w.held.RLock()
		to.Send(message)
		_ = to.Flush() // The client then hangs up.
		w.held.RUnlock()
	}
}

// unfollowed keeps the scheduler's polls off the wire.
type unfollowed struct {
	events.Store
	idle chan struct{}
}

func (s unfollowed) Follow(ctx context.Context, _ events.Position) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		close(s.idle)
		<-ctx.Done()
		yield(nil, ctx.Err())
	}
}

func startEngine(t *testing.T, url string) *actors.Engine {
	store := unfollowed{open(t, url).Store, make(chan struct{})}
	engine, err := actors.Start(t.Context(), actors.Config{Store: store})
	require.NoError(t, err)
	t.Cleanup(func() { _ = engine.Close() })
	<-store.idle
	return engine
}

func firstPurchaseTakesFewRoundTrips(t *testing.T, url string) {
	const segments = 3
	other := startEngine(t, url)
	for _, sale := range []string{"earlier", "drop"} {
		_, _, err := other.CreateSale(sale, &pb.Terms{Stock: 100, Segments: segments, HoldSeconds: 3600})
		require.NoError(t, err)
	}
	wire, tapped := tap(t, url)
	engine, buyers := startEngine(t, tapped), 0
	roundTripsToBuy := func(sale string, segment int) int {
		for buyers++; rules.HomeSegment(fmt.Sprint(buyers), segments) != segment; {
			buyers++
		}
		wire.roundTrips.Store(0)
		outcomes, err := engine.Purchase(sale, []*pb.Purchase{{UserId: fmt.Sprint(buyers), Quantity: 1}})
		require.NoError(t, err)
		require.Nil(t, outcomes[0].GetRefusal())
		return int(wire.roundTrips.Load())
	}
	roundTripsToBuy("earlier", 0) // A node's first append also reads the log's format.
	assert.Equal(t, 3, roundTripsToBuy("drop", 0), "a sale's first purchase reads the sale and the segment, and appends")
	assert.Equal(t, 2, roundTripsToBuy("drop", 1), "another segment's first reads only that")
	assert.Equal(t, 1, roundTripsToBuy("drop", 1), "a later one only appends")
}

func openingStreamsShareReads(t *testing.T, url string) {
	const streams = 200
	writer := open(t, url)
	sent := make([][]events.Event, streams)
	for i := range sent {
		for range i % 4 {
			sent[i] = append(sent[i], writer.Append(writer.Stream(i), storetest.Purchases(2))...)
		}
	}
	wire, tapped := tap(t, url)
	reader := open(t, tapped).Store
	wire.roundTrips.Store(0)
	read := make([][]events.Recorded, streams)
	var begun, ended sync.WaitGroup
	begun.Add(streams)
	wire.held.Lock()
	for i := range read {
		ended.Go(func() {
			begun.Done()
			var err error
			read[i], err = storetest.Collect(reader.ReadStream(t.Context(), writer.Stream(i), 0))
			assert.NoError(t, err)
		})
	}
	begun.Wait()
	wire.held.Unlock()
	ended.Wait()
	for i := range read {
		storetest.RequireEvents(t, sent[i], read[i])
	}
	assert.Less(t, wire.roundTrips.Load(), int64(streams/10))
}
