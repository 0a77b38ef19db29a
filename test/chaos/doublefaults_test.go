//go:build linux

package chaos

import (
	"github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/test/rig/esdbdouble"
)

var doubleFaults = []fault{
	kill, failWebhook,
	injected(esdbdouble.WrittenThenAborted, 3), injected(esdbdouble.WrittenThenCut, 3),
	injected(esdbdouble.AbortedUnwritten, 3), injected(esdbdouble.WrittenLate, 3),
	injected(esdbdouble.Busy, 3), injected(esdbdouble.BrokenUnanswered, 2),
	{"an outage of the log", func(s *site, _ *node) {
		s.untilRefused(s.esdb.Stop)
		s.esdb.Restart(s.t)
	}},
	{"replication stalled", func(s *site, _ *node) {
		s.untilRefused(func() { s.esdb.StallReplication(true) })
		s.esdb.StallReplication(false)
	}},
	{"the leader stops in order", func(s *site, _ *node) {
		require.True(s.t, s.esdb.ShutDown(s.esdb.Leader()), "a node held up the election")
		s.crowd.awaitSales(s.t)
		s.esdb.Restart(s.t)
	}},
	{"another application writes under our prefixes, and a node is killed", func(s *site, victim *node) {
		s.writeAsAnotherApplication()
		s.crowd.awaitSales(s.t)
		require.False(s.t, victim.Exited())
		s.writeAsAnotherApplication()
		kill.strike(s, victim)
	}},
}

func injected(f esdbdouble.Fault, times int) fault {
	return fault{"appends " + string(f), func(s *site, _ *node) {
		want := s.esdb.Fired(f) + times
		s.esdb.Inject(f, times)
		await(s.t, "appends to suffer it", func() bool { return s.esdb.Fired(f) >= want })
	}}
}

// writeAsAnotherApplication uses names that could be ours, and also a type of event that is.
func (s *site) writeAsAnotherApplication() {
	config, err := esdb.ParseConnectionString("esdb://" + s.esdb.Address(s.esdb.Leader()) + "?tls=false")
	require.NoError(s.t, err)
	config.Logger = esdb.NoopLogging()
	other, err := esdb.NewClient(config)
	require.NoError(s.t, err)
	defer func() { _ = other.Close() }()
	for _, stream := range []string{
		"sale-42", "segment-vip", "format-pdf", events.FormatStream().String(), events.SegmentStream(sale, events.MaxSegments-1).String(),
	} {
		_, err := other.AppendToStream(s.t.Context(), stream, esdb.AppendToStreamOptions{},
			esdb.EventData{EventType: "InvoiceSent", Data: []byte("no JSON")},
			esdb.EventData{EventType: "StockReceived", ContentType: esdb.ContentTypeJson, Data: []byte(`{"quantity":5}`)})
		require.NoError(s.t, err)
	}
}
