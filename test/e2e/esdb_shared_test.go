package e2e

import (
	"testing"

	esdb "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
)

// writeNotes is another application, which adds an event to each stream.
func writeNotes(t *testing.T, double *esdbdouble.Double, streams ...string) {
	t.Helper()
	config, err := esdb.ParseConnectionString(double.URL())
	require.NoError(t, err)
	config.Logger = esdb.NoopLogging()
	other, err := esdb.NewClient(config)
	require.NoError(t, err)
	defer func() { _ = other.Close() }()
	for _, stream := range streams {
		_, err := other.AppendToStream(t.Context(), stream, esdb.AppendToStreamOptions{},
			esdb.EventData{EventType: "Note", ContentType: esdb.ContentTypeJson, Data: []byte(`{"text": "checked"}`)})
		require.NoError(t, err)
	}
}

func TestAnotherApplicationsEventsStopAtMostTheSaleThatTheyAreIn(t *testing.T) {
	t.Parallel()
	shop, double := serveOnDouble(t)
	drop, taken := shop.sale(t, "drop"), shop.sale(t, "42")
	drop.open(client.Terms{Stock: 10, Segments: 1})
	drop.hold("a")
	writeNotes(t, double, "sale-42", "segment-vip", "format-pdf", "sale-drop")
	for _, other := range []string{"before-the-restart", "after-the-restart"} {
		shop.requireOthersSell(t, other)
		drop.requireDamaged(drop.tryOne("b"), events.SaleStream("drop"))
		taken.requireRefusal(taken.tryOne("b"), 404, "not_found")
		_, err := taken.send("PUT", "", "", `{"stock": 2}`)
		require.Contains(t, taken.requireRefusal(err, 409, "sale_exists").Detail, "another application has the stream sale-42")
		shop.Restart(t)
	}
}

func TestALogWhoseReleaseAnotherApplicationHasStoppedOpensWhole(t *testing.T) {
	onEachRelease(t, func(t *testing.T, _ rig.Release, shop *shop, double *esdbdouble.Double) {
		s := shop.sale(t, "drop")
		s.open(client.Terms{Stock: 10})
		held := s.hold("a")
		before := s.wholeFeed()
		writeNotes(t, double, "sale-42", "format-log")
		rig.Await(t, "the release to stop", func() error { return want(true, shop.Exited()) })

		shop.RestartCurrent(t)
		_, err := s.confirm(held.ID, "")
		require.NoError(t, err)
		s.requireSound()
		for i, e := range s.wholeFeed()[:len(before)] {
			require.Equal(t, before[i].ID, e.ID)
		}
	})
}
