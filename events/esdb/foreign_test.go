package esdb_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/esdb"
	"flashsale/events/logcopy"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig/esdbdouble"
)

const unmarked = `{"time":"2030-01-02T03:04:05Z"}`

// neighbour is another application on a double.
type neighbour struct {
	*testing.T
	*esdbdouble.Double
	client *client.Client
}

func startShared(t *testing.T) (neighbour, *storetest.Log) {
	t.Parallel()
	double := esdbdouble.Start(t)
	return neighbour{t, double, otherClient(t, double.URL())}, storetest.On(t, open(t, double.URL()))
}

func eventOf(eventType, data, metadata string) client.EventData {
	return client.EventData{EventType: eventType, ContentType: client.ContentTypeJson, Data: []byte(data), Metadata: []byte(metadata)}
}

var note = eventOf("Note", `{"text": "checked"}`, "")

func (n neighbour) write(stream string, batch ...client.EventData) {
	n.Helper()
	_, err := n.client.AppendToStream(n.Context(), stream, client.AppendToStreamOptions{}, batch...)
	require.NoError(n, err)
}

// read is what a stream shows.
func (n neighbour) read(stream string) (stored []*client.RecordedEvent) {
	read, err := n.client.ReadStream(n.Context(), stream, client.ReadStreamOptions{}, 100)
	require.NoError(n, err)
	defer read.Close()
	for e, err := read.Recv(); err == nil; e, err = read.Recv() {
		stored = append(stored, e.Event)
	}
	return stored
}

func create(t *testing.T, store events.Store, sale string, segments int32) error {
	created := events.New(&pb.SaleCreated{Terms: &pb.Terms{Segments: segments}}, time.Now())
	return events.Commit(t.Context(), store, events.SaleStream(sale), events.NoStream, []events.Event{created}, events.Guard{})
}

func requireCopies(t *testing.T, source events.Store) {
	t.Helper()
	target := open(t, esdbdouble.Start(t).URL())
	_, err := logcopy.Copy(t.Context(), source, target, func(logcopy.Progress) {})
	require.NoError(t, err)
	require.Len(t, readAll(t, target), len(readAll(t, source)))
}

func TestForeignEventsUnderOurNamesAreNoPartOfTheLog(t *testing.T) {
	n, log := startShared(t)
	sent := log.Append(segment, purchases(1))
	last := log.Last()
	for _, e := range []client.EventData{
		note,
		eventOf("Note", "{}", unmarked),
		eventOf("SaleCreated", "{}", ""),
		eventOf("SaleCreated", `{"shop": 7}`, unmarked),
		eventOf("SaleCreated", "no JSON", unmarked),
		eventOf("SaleCreated", "{}", `{"time": "2030-01-02T03:04:05Z", "user": "ann"}`),
		eventOf("SaleCreated", "{}", string(markFor("sale-drop"))),
		eventOf("$>", "0@sale-drop", string(markFor("sale-42"))),
		eventOf("Removed", `{"item": 1}`, "no JSON"),
	} {
		for _, stream := range []string{"sale-42", "sale-Not an id", "segment-vip", "segment-7.1", "format-pdf", "format-log"} {
			n.write(stream, e)
		}
	}
	n.SetMetadata("sale-42", esdbdouble.Metadata{MaxCount: 3})
	n.Tombstone("segment-vip")

	log = storetest.On(t, open(t, n.URL()))
	require.Equal(t, last, log.Last())
	sent = append(sent, log.Append(segment, purchases(1))...)
	requireHolds(t, readAll(t, log.Store), sent)
	require.Empty(t, log.Read(events.SaleStream("42"), 0))
	require.Equal(t, events.NoStream, log.Head(events.SaleStream("42")))
	requireCopies(t, log.Store)

	for sale, stream := range map[string]string{"42": "sale-42", "7": "segment-7.1"} {
		err := create(t, log.Store, sale, 2)
		require.ErrorIs(t, err, events.ErrEventsLost)
		require.EqualError(t, err, "another application has the stream "+stream+" in EventStoreDB")
	}
	n.SoftDelete("segment-7.1")
	require.ErrorIs(t, create(t, log.Store, "7", 2), events.ErrEventsLost)
	require.NoError(t, create(t, log.Store, "7", 1))
}

func TestEventsOfReleasesThatSetNoMarkAreOurs(t *testing.T) {
	n, log := startShared(t)
	n.write(segment.String(), eventOf("StockReceived", `{"quantity": 1}`, unmarked),
		eventOf("StockReceived", `{"quantity": 2}`, `{"time":"2030-01-02T03:04:05Z","protobuf":"CAI="}`),
		eventOf("StockReceived", `{"quantity": 3}`, `{"$originalPosition": 7, "time": "2030-01-02T03:04:05Z"}`))
	n.write("sale-42", note)
	require.Len(t, log.Read(segment, 0), 3)
	storetest.RequireSame(t, log.Read(segment, 0), readAll(t, log.Store))
}

func TestANoteInOneOfOurStreamsEndsOnlyItsSale(t *testing.T) {
	for _, stream := range []events.Stream{events.SaleStream("shoes"), segment} {
		t.Run(stream.String(), func(t *testing.T) {
			n, log := startShared(t)
			next := follow(t, log.Store)
			log.Create("shoes", 4)
			log.Append(segment, purchases(1))
			n.write(stream.String(), note, note)
			log.Append(otherSegment, purchases(1))
			for _, want := range []events.Stream{events.SaleStream("shoes"), segment, otherSegment} {
				require.Equal(t, want, next().Stream)
			}
			_, headErr := log.Store.Head(t.Context(), stream)
			_, readErr := readStream(t.Context(), log.Store, stream)
			for _, err := range []error{headErr, readErr} {
				require.ErrorIs(t, err, events.ErrEventsLost)
				require.ErrorContains(t, err, "flashsale did not write event 1 of "+stream.String())
			}
			want := map[events.StreamKind]error{events.KindSale: events.ErrEventsLost, events.KindSegment: events.ErrConflict}[stream.Kind]
			require.ErrorIs(t, events.Commit(t.Context(), log.Store, segment, 0, purchases(1), events.Guard{}), want)
			requireCopies(t, log.Store)
		})
	}
}

func TestTheFormatIsRaisedAmongForeignEvents(t *testing.T) {
	n, log := startShared(t)
	n.write("format-log", note, eventOf("LogFormatRaised", `{"version": 2}`, unmarked), note)
	log.Append(segment, purchases(1))
	raised := []events.Event{events.New(&pb.LogFormatRaised{Version: events.FormatVersion}, time.Now())}
	for range 2 {
		require.NoError(t, events.Commit(t.Context(), log.Store, events.FormatStream(), 0, raised, events.Guard{}))
		n.write("format-log", note)
	}
	require.ErrorIs(t, events.Commit(t.Context(), log.Store, events.FormatStream(), 0, purchases(1), events.Guard{}), events.ErrConflict)
	format, err := events.ReadFormat(t.Context(), open(t, n.URL()))
	require.NoError(t, err)
	require.Equal(t, events.FormatVersion, format.Version)
	require.EqualValues(t, 1, log.Head(events.FormatStream()))
	requireCopies(t, log.Store)

	n.write("format-log", eventOf("LogFormatRaised", fmt.Sprintf(`{"version": %d}`, events.FormatVersion+1), unmarked))
	_, err = esdb.Open(t.Context(), n.URL())
	require.ErrorIs(t, err, events.ErrUnreadable, "this event needs no mark")
}

func TestANoteDoesNotReplaceACheckpoint(t *testing.T) {
	n, log := startShared(t)
	_, err := log.Store.WriteCheckpoint(t.Context(), events.Checkpoint{Name: "a", Value: []byte("kept")})
	require.NoError(t, err)
	n.write("flashsale-checkpoint.a", note)
	n.write("flashsale-checkpoints", eventOf("Note", "a", ""), note)
	n.Scavenge()
	c, err := log.Store.ReadCheckpoint(t.Context(), "a")
	require.NoError(t, err)
	require.Equal(t, "kept", string(c.Value))
	_, err = log.Store.WriteCheckpoint(t.Context(), c)
	require.NoError(t, err)
	names, err := log.Store.CheckpointNames(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, []string{"a"}, names)
}

func TestACheckpointIsKeptAndListedWhoeverBeganItsStream(t *testing.T) {
	const stream = "flashsale-checkpoint.a"
	for name, begin := range map[string]func(neighbour){
		"an earlier release": func(n neighbour) {
			n.write("flashsale-checkpoints", eventOf("CheckpointAdded", "a", ""))
			n.SetMetadata(stream, esdbdouble.Metadata{MaxCount: 1})
			n.write(stream, eventOf("CheckpointWritten", "old", ""))
		},
		"another application": func(n neighbour) { n.write(stream, note) },
	} {
		t.Run(name, func(t *testing.T) {
			n, log := startShared(t)
			begin(n)
			for version := range int64(6) {
				_, err := log.Store.WriteCheckpoint(t.Context(), events.Checkpoint{Name: "a", Version: version + 1, Value: []byte("kept")})
				require.NoError(t, err)
			}
			n.write(stream, note)
			c, err := log.Store.ReadCheckpoint(t.Context(), "a")
			require.NoError(t, err)
			require.Equal(t, "kept", string(c.Value))
			names, err := log.Store.CheckpointNames(t.Context(), "")
			require.NoError(t, err)
			require.Equal(t, []string{"a"}, names)
			require.Len(t, n.read(stream), 4, "a scavenge may free the older ones")
		})
	}
}

func TestAPurgeRemovesNothingOfAnothers(t *testing.T) {
	n, log := startShared(t)
	log.Create("old", 3)
	log.Append(events.SegmentStream("old", 0), purchases(2))
	log.Append(events.SegmentStream("old", 1), purchases(2))
	n.write("$$segment-old.1", eventOf("$metadata", `{"$acl": {"$r": "audit"}}`, ""))
	purge := log.Purge("old", 3)
	before := log.After(events.Position{})
	for _, stream := range []string{"sale-old", "segment-old.0", "segment-old.2", "flashsale-removed", "flashsale-removed.old"} {
		n.write(stream, eventOf("Note", "no JSON", ""))
	}
	log.Remove(purge)
	n.Scavenge()

	for stream, want := range map[string][]string{
		"sale-old": {"SalePurged", "Note"}, "segment-old.0": {"Note"}, "segment-old.1": {"Removed"}, "segment-old.2": {"Note"},
	} {
		var types []string
		for _, stored := range n.read(stream) {
			types = append(types, stored.EventType)
		}
		require.Equal(t, want, types, stream)
	}
	require.JSONEq(t, `{"$acl": {"$r": "audit"}, "$tb": 2}`, string(n.read("$$segment-old.1")[1].Data))
	removed, err := events.Removed(t.Context(), log.Store, purge)
	require.NoError(t, err)
	require.True(t, removed)
	log.RequireResumes(before, purge)
}

func TestALongStretchOfForeignEventsIsPassedOnce(t *testing.T) {
	const stretch = 3000
	n, log := startShared(t)
	log.Append(segment, purchases(2))
	last := log.Last()
	n.write("sale-42", note)
	n.Tombstone("sale-42")
	for range 3 {
		n.write("invoice-1", slices.Repeat([]client.EventData{eventOf("Noise", fmt.Sprintf("%400s", ""), "")}, stretch/3)...)
	}
	readAtAStart := func(store events.Store) int {
		before := n.Sent()
		require.Equal(t, last, storetest.On(t, store).Last())
		return n.Sent() - before
	}
	reader, err := esdb.OpenReadOnly(t.Context(), n.URL())
	require.NoError(t, err)
	defer func() { require.NoError(t, reader.Close()) }()
	require.Greater(t, readAtAStart(reader), stretch)
	require.Greater(t, readAtAStart(open(t, n.URL())), stretch, "a reader leaves no note")

	n.SetMetadata(segment.String(), esdbdouble.Metadata{TruncateBefore: 1})
	store := open(t, n.URL())
	require.Less(t, readAtAStart(store), 30)
	require.Less(t, readAtAStart(log.Store), stretch)
	storetest.On(t, store).Append(otherSegment, purchases(1))
	before := n.Examined()
	for page, err := range log.Store.Follow(t.Context(), last) {
		require.NoError(t, err)
		require.Equal(t, otherSegment, page[0].Stream)
		break
	}
	require.Less(t, n.Examined()-before, 30, "nor does the server filter it for a subscription")
	requireLost(t, events.Commit(t.Context(), log.Store, segment, 1, purchases(1), events.Guard{}))
}

func TestADenialNamesTheStreamAndTheRight(t *testing.T) {
	t.Parallel()
	double, caFile := esdbdouble.StartSecure(t)
	url := "esdb://" + esdbdouble.Clerk + "@" + double.Address(0) + "?tlsCaFile=" + caFile
	_, err := esdb.Open(t.Context(), url)
	require.ErrorContains(t, err, "the right $r on the stream $all")
	double.Allow("$all", esdbdouble.Read, true)
	double.Allow("format-", esdbdouble.ReadMetadata, false)
	_, err = esdb.Open(t.Context(), url)
	require.ErrorContains(t, err, "may not read the metadata of format-log; grant the right $mr")
	double.Allow("format-", esdbdouble.ReadMetadata, true)

	log := storetest.On(t, open(t, url))
	log.Create("shoes", 4)
	log.Append(segment, purchases(1))
	purge := log.Purge("shoes", 4)
	for right, want := range map[esdbdouble.Right]string{
		esdbdouble.Read: "read segment-shoes.3", esdbdouble.ReadMetadata: "read the metadata of segment-shoes.3",
		esdbdouble.Write: "write segment-shoes.3", esdbdouble.WriteMetadata: "write the metadata of segment-shoes.3",
	} {
		double.Allow(segment.String(), right, false)
		var err error
		if right == esdbdouble.Write {
			err = events.Commit(t.Context(), log.Store, segment, 0, purchases(1), events.Guard{})
		}
		if err == nil {
			err = events.RemoveAll(t.Context(), log.Store, purge)
		}
		require.ErrorContains(t, err, fmt.Sprintf("the user may not %s; grant the right %s", want, right))
		double.Allow(segment.String(), right, true)
	}
	log.Remove(purge)
}

func TestAnErasedSeedIsNotLeftAmongItsStreamsEarlierEvents(t *testing.T) {
	n, log := startShared(t)
	_, err := events.KeepSeed(t.Context(), log.Store, "drop", []byte("seed"))
	require.NoError(t, err)
	require.NoError(t, events.EraseSeed(t.Context(), log.Store, "drop"))
	left := n.read("flashsale-checkpoint." + events.SeedName("drop"))
	require.Len(t, left, 1)
	require.Empty(t, left[0].Data)
}
