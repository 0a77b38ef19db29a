package esdb_test

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	_ "github.com/asynkron/protoactor-go/cluster" // Linking it beside the client must not panic.
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/events/esdb"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
)

var segment = events.SegmentStream("shoes", 3)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

func open(t *testing.T, url string) *esdb.Store {
	t.Helper()
	store, err := esdb.Open(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

// otherClient is another program that uses the same server.
func otherClient(t *testing.T, url string) *client.Client {
	config, err := client.ParseConnectionString(url)
	require.NoError(t, err)
	config.Logger = client.NoopLogging()
	c, err := client.NewClient(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func purchases(count int) []events.Event {
	batch := make([]events.Event, count)
	for i := range batch {
		batch[i] = events.New(&pb.StockReserved{UserId: fmt.Sprint("buyer-", i), Quantity: 1}, time.Now())
	}
	return batch
}

func readStream(ctx context.Context, store events.Store, stream events.Stream) ([]events.Recorded, error) {
	return storetest.Collect(store.ReadStream(ctx, stream, 0))
}

func requireHolds(t *testing.T, got []events.Recorded, want []events.Event) {
	t.Helper()
	require.Len(t, got, len(want))
	for i, e := range got {
		require.Equal(t, want[i].ID, e.ID)
		require.EqualValues(t, i, e.Revision)
	}
}

func TestOtherProgramsReadEventsAsJSON(t *testing.T) {
	url := esdbdouble.Start(t).URL()
	e := events.New(&pb.StockReceived{Quantity: 2}, time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC))
	require.NoError(t, events.Commit(t.Context(), open(t, url), segment, events.NoStream, []events.Event{e}, events.Guard{}))

	read, err := otherClient(t, url).ReadStream(t.Context(), "segment-shoes.3", client.ReadStreamOptions{}, 1)
	require.NoError(t, err)
	defer read.Close()
	stored, err := read.Recv()
	require.NoError(t, err)
	require.Equal(t, e.ID, stored.Event.EventID)
	require.Equal(t, "StockReceived", stored.Event.EventType)
	require.Equal(t, "application/json", stored.Event.ContentType)
	require.JSONEq(t, `{"quantity": 2, "received_total": 0}`, string(stored.Event.Data))
	require.JSONEq(t, `{"time": "2030-01-02T03:04:05.000006Z", "flashsale": "segment-shoes.3"}`, string(stored.Event.UserMetadata))
}

func TestUnknownBinaryFieldsSurvive(t *testing.T) {
	store := open(t, esdbdouble.Start(t).URL())
	unknown := protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 7)
	outer, terms, item, line := &pb.StockReceived{Quantity: 1}, &pb.Terms{Name: "shoes"}, &pb.Item{Id: "9"}, &pb.Line{Item: "9"}
	for _, m := range []proto.Message{outer, terms, item, line} {
		m.ProtoReflect().SetUnknown(unknown)
	}
	var batch []events.Event
	for _, payload := range []events.Payload{
		outer, &pb.TermsAdopted{Terms: terms}, &pb.TermsAdopted{Terms: &pb.Terms{Items: []*pb.Item{{Id: "8"}, item}}},
		&pb.UnitsRefunded{Lines: []*pb.Line{{Item: "8"}}, KeptLines: []*pb.Line{line, {Item: "10"}}},
	} {
		batch = append(batch, events.New(payload, time.Now()))
	}
	require.NoError(t, events.Commit(t.Context(), store, segment, events.NoStream, batch, events.Guard{}))
	got, err := readStream(t.Context(), store, segment)
	require.NoError(t, err)
	for i, e := range batch {
		require.True(t, proto.Equal(e.Payload, got[i].Payload), "event %d", i)
	}
}

func TestOtherStreamsAreNotPartOfTheLog(t *testing.T) {
	double := esdbdouble.Start(t)
	store, other := open(t, double.URL()), otherClient(t, double.URL())
	noise := func() {
		batch := make([]client.EventData, 100)
		for i := range batch {
			batch[i].EventType = "Noise"
		}
		_, err := other.AppendToStream(t.Context(), "invoice-1", client.AppendToStreamOptions{}, batch...)
		require.NoError(t, err)
	}
	noise()
	last, err := store.Last(t.Context())
	require.NoError(t, err)
	require.Zero(t, last)

	batch := purchases(2)
	require.NoError(t, events.Commit(t.Context(), store, segment, events.NoStream, batch, events.Guard{}))
	noise()
	got := readAll(t, store)
	requireHolds(t, got, batch)

	readByLast := func() int {
		before := double.Sent()
		last, err := store.Last(t.Context())
		require.NoError(t, err)
		require.Equal(t, got[1].Position, last)
		return double.Sent() - before
	}
	for range 10 {
		noise()
	}
	require.Greater(t, readByLast(), 1000)
	require.Equal(t, 1, readByLast(), "what has been searched is not searched again")
	noise()
	require.Less(t, readByLast(), 1000)
}

func markFor(stream string) []byte {
	return fmt.Appendf(nil, `{"flashsale": %q, "time": "2030-01-02T03:04:05Z", "trace": 7}`, stream)
}

func TestWhatALaterReleaseWroteIsNeverSkipped(t *testing.T) {
	url := esdbdouble.Start(t).URL()
	store, other := open(t, url), otherClient(t, url)
	write := func(stream, eventType, data string) {
		_, err := other.AppendToStream(t.Context(), stream, client.AppendToStreamOptions{},
			client.EventData{EventType: eventType, ContentType: client.ContentTypeJson, Data: []byte(data), Metadata: markFor(stream)})
		require.NoError(t, err)
	}
	write(segment.String(), "BuyerWaitlisted", "{}")
	_, err := readStream(t.Context(), store, segment)
	require.ErrorIs(t, err, events.ErrUnreadable)
	require.ErrorIs(t, storetest.FirstError(store.Follow(t.Context(), events.Position{})), events.ErrUnreadable)

	write("format-log", "LogFormatRaised", fmt.Sprintf(`{"version": %d}`, events.FormatVersion+1))
	_, err = esdb.Open(t.Context(), url)
	require.ErrorIs(t, err, events.ErrUnreadable)
}

func TestStartUpErrorsNameTheServerButNotThePassword(t *testing.T) {
	nobody := rig.FreeAddress(t)
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = silent.Close() }()

	for url, want := range map[string]string{
		"esdb://admin:hunter2@" + nobody:                                                      "cannot connect to EventStoreDB at " + nobody,
		"esdb+discover://admin:hunter2@" + nobody:                                             "cannot connect to EventStoreDB at " + nobody,
		"esdb://admin:hunter2/#?,@" + nobody + "?tls=false":                                   "cannot connect to EventStoreDB at " + nobody,
		"esdb://admin:hunter2%zz@" + nobody:                                                   "%25",
		"esdb://admin:hunter2@127.0.0.1:port":                                                 "invalid port",
		"esdb://admin:hunter2@" + nobody + "?tls=maybe":                                       "true or false",
		"admin:hunter2@" + nobody:                                                             "must begin with esdb://",
		"esdb://" + silent.Addr().String() + "?tls=false&defaultDeadline=100&gossipTimeout=1": "EventStoreDB at " + silent.Addr().String(),
	} {
		_, err := esdb.Open(t.Context(), url)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
		require.NotContains(t, err.Error(), "\n")
	}
}
