package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
	"flashsale/test/rig/hookrig"
)

func serveOnDouble(t *testing.T) (*shop, *esdbdouble.Double) {
	t.Helper()
	double := esdbdouble.Start(t)
	return serve(t, stores{data: t.TempDir(), events: double.URL()}), double
}

// sellOut opens a sale of one segment, and sells all of it.
func (s *sale) sellOut(stock int) {
	s.Helper()
	s.open(client.Terms{Stock: int64(stock), Segments: 1})
	for i := range stock {
		s.buy(client.Purchase{UserID: buyer(i), Confirm: true})
	}
}

// wholeFeed has the events of deleted streams too, as $all has.
func (s *sale) wholeFeed() []events.Recorded {
	s.Helper()
	return must(s, func() ([]events.Recorded, error) { return s.api.Events(s.Context(), client.EventQuery{}) })
}

func (s *sale) requireDamaged(err error, stream events.Stream) {
	s.Helper()
	require.Contains(s, s.requireRefusal(err, 500, "log_damaged").Detail, stream.String())
}

// requireOthersSell needs the node, its views and its audit to work.
func (s *shop) requireOthersSell(t *testing.T, id string) {
	t.Helper()
	other := s.sale(t, id)
	other.sellOut(2)
	other.requireSound()
	require.False(t, s.Exited())
}

func TestADeletedSegmentIsNotSoldAgain(t *testing.T) {
	t.Parallel()
	shop, double := serveOnDouble(t)
	s, segment := shop.sale(t, "drop"), events.SegmentStream("drop", 0)
	s.sellOut(10)
	before := s.wholeFeed()
	double.SoftDelete(segment.String())
	shop.Restart(t)

	for _, err := range atOnce(10, func(i int) error {
		_, err := s.try(client.Purchase{UserID: buyer(10 + i), Confirm: true})
		return err
	}) {
		s.requireDamaged(err, segment)
	}
	_, err := s.refund(before[len(before)-1].Payload.(*pb.StockReserved).GetReservationId())
	s.requireDamaged(err, segment)
	require.Len(t, s.wholeFeed(), len(before))
	shop.requireOthersSell(t, "other")
}

func TestNoStockMovesOutOfADeletedSegment(t *testing.T) {
	t.Parallel()
	shop, double := serveOnDouble(t)
	s, segment := shop.sale(t, "drop"), events.SegmentStream("drop", 0)
	s.open(client.Terms{Stock: 20, Segments: 10})
	for _, user := range buyersAt(0, 2) {
		s.hold(user)
	}
	before := len(s.wholeFeed())
	double.SoftDelete(segment.String())
	shop.Restart(t)

	won := 0
	for _, user := range buyersAt(1, 20) {
		if err := s.tryOne(user); err == nil {
			won++
		} else {
			s.requireDamaged(err, segment)
		}
	}
	require.Equal(t, 18, won, "the other segments sell what they have")
	for _, event := range s.wholeFeed()[before:] {
		require.NotEqual(t, segment, event.Stream)
	}
}

func TestTheIDOfADeletedSaleIsRefused(t *testing.T) {
	t.Parallel()
	shop, double := serveOnDouble(t)
	deletions := map[string]func(stream string){"soft": double.SoftDelete, "tombstoned": double.Tombstone}
	for id, remove := range deletions {
		shop.sale(t, id).sellOut(2)
		remove(events.SaleStream(id).String())
		remove(events.SegmentStream(id, 0).String())
	}
	for _, other := range []string{"before-the-scavenge", "after-the-scavenge"} {
		shop.Restart(t)
		for id := range deletions {
			s := shop.sale(t, id)
			before := s.wholeFeed()
			_, err := s.send("PUT", "", "", `{"stock": 2, "segments": 1}`)
			s.requireRefusal(err, 409, "sale_exists")
			require.Len(t, s.wholeFeed(), len(before))
		}
		shop.requireOthersSell(t, other)
		double.Scavenge()
	}
}

func TestLostEventsFailOnlyTheirSale(t *testing.T) {
	t.Parallel()
	losses := map[string]func(d *esdbdouble.Double, stream string){
		"soft delete": (*esdbdouble.Double).SoftDelete,
		"tombstone":   (*esdbdouble.Double).Tombstone,
		"truncation": func(d *esdbdouble.Double, stream string) {
			d.SetMetadata(stream, esdbdouble.Metadata{TruncateBefore: 1})
		},
		"maxAge": func(d *esdbdouble.Double, stream string) {
			d.SetMetadata(stream, esdbdouble.Metadata{MaxAgeSeconds: 60})
			d.Age(time.Hour)
		},
	}
	for name, lose := range losses {
		for _, stream := range []events.Stream{events.SaleStream("drop"), events.SegmentStream("drop", 0)} {
			t.Run(name+" of "+stream.String(), func(t *testing.T) {
				t.Parallel()
				shop, double := serveOnDouble(t)
				s := shop.sale(t, "drop")
				s.open(client.Terms{Stock: 10, Segments: 1})
				s.hold("a")
				held := s.hold("b")
				lose(double, stream.String())
				shop.requireOthersSell(t, "before-the-restart")

				shop.Restart(t)
				s.requireDamaged(s.tryOne("c"), stream)
				_, err := s.confirm(held.ID, "")
				s.requireDamaged(err, stream)
				audit := must(s, func() (client.Audit, error) { return s.api.Audit(t.Context(), s.id) })
				require.False(t, audit.OK)
				require.Contains(t, fmt.Sprint(audit.Findings), stream.String())
				rig.Await(t, "the log to name the stream", func() error { return want(true, strings.Contains(shop.Output(), stream.String())) })
				shop.requireOthersSell(t, "after-the-restart")

				// New views meet what a scavenge has left of the stream.
				shop.Kill()
				double.Scavenge()
				serve(t, stores{data: t.TempDir(), events: double.URL()}).requireOthersSell(t, "after-the-scavenge")
			})
		}
	}
}

func TestARunningNodeStopsSellingFromADeletedSegment(t *testing.T) {
	t.Parallel()
	shop, double := serveOnDouble(t)
	s, segment := shop.sale(t, "drop"), events.SegmentStream("drop", 0)
	s.open(client.Terms{Stock: 10, Segments: 1})
	s.hold("a")
	double.SoftDelete(segment.String())
	shop.requireOthersSell(t, "other") // Its views come after the deletion in the log, so the node has seen that.

	before := s.wholeFeed()
	s.requireDamaged(s.tryOne("b"), segment)
	require.Len(t, s.wholeFeed(), len(before))
}

func TestAPositionInsideAnEventStoreDBRecordIsAnotherLogs(t *testing.T) {
	t.Parallel()
	first, _ := serveOnDouble(t)
	old := first.sale(t, "old")
	old.sellOut(1)
	old.requireSound()
	cursor := old.wholeFeed()[2].Position
	first.Kill()

	second, double := serveOnDouble(t)
	s := second.sale(t, "a-longer-name")
	s.sellOut(5)
	feed := s.wholeFeed()
	require.Less(t, cursor.Major, feed[len(feed)-1].Position.Major)
	for _, event := range feed {
		require.NotEqual(t, cursor.Major, event.Position.Major, "the cursor must fall inside a record")
	}
	_, err := retry(func() ([]events.Recorded, error) {
		return s.api.Events(t.Context(), client.EventQuery{After: cursor.String()})
	})
	s.requireRefusal(err, 409, "cursor_invalid")
	second.Kill()

	rebuilt := serve(t, stores{data: first.stores.data, events: double.URL()})
	rebuilt.sale(t, s.id).requireSound()
	require.Empty(t, rebuilt.sale(t, old.id).orders(client.OrderQuery{}))
}

func TestAllThatFollowTheLiveEndShareOneSubscription(t *testing.T) {
	t.Parallel()
	double, receiver := esdbdouble.Start(t), hookrig.Start(t)
	shop := serve(t, stores{data: t.TempDir(), events: double.URL()}, webhookFlags(receiver)...)
	s := shop.sale(t, "drop")
	s.open(client.Terms{Stock: mostBuyers})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for range 10 {
		feed, err := shop.api.Open(ctx, client.Request{Method: http.MethodGet, Path: "/v1/events?follow=true"})
		require.NoError(t, err)
		defer feed.Body.Close()
	}
	buyers := 0
	rig.Await(t, "the followers to meet", func() error {
		buyers++
		s.hold(buyer(buyers))
		return want(1, double.Subscriptions())
	})
	shop.requireFeedHeard(t, receiver)
	s.requireSound()
}

func TestAPurgeOnEventStoreDBHoldsBeforeAndAfterAScavenge(t *testing.T) {
	t.Parallel()
	shop, double := serveOnDouble(t)
	old, kept := shop.sale(t, "old"), shop.sale(t, "kept")
	old.open(client.Terms{Stock: 1000})
	kept.open(client.Terms{Stock: 1000})
	order := old.sellOutright(200, kept)
	cursor := lastOf(old.events()).Position.String()
	old.end()
	require.NoError(t, shop.api.Purge(t.Context(), old.id))
	rig.Await(t, "the removal", func() error {
		return want(true, strings.Contains(shop.Output(), "removed the events of a purged sale"))
	})
	for _, scavenged := range []bool{false, true} {
		shop.Kill()
		if scavenged {
			double.Scavenge()
		}
		shop = serve(t, stores{data: t.TempDir(), events: double.URL()})
		shop.sale(t, old.id).requireGone(order.ID)
		shop.sale(t, kept.id).requireSound()
		after, err := shop.api.Events(t.Context(), client.EventQuery{After: cursor, SaleID: kept.id})
		require.NoError(t, err)
		require.Len(t, after, 1)
		for _, e := range shop.sale(t, kept.id).wholeFeed() {
			if _, isPurge := events.PurgeOf(&e); !isPurge {
				require.NotEqual(t, old.id, e.Stream.Sale, "scavenged: %t", scavenged)
			}
		}
		code, output := run(t, "audit", "--url", shop.URL)
		require.Zero(t, code, output)
	}
}

// onEachRelease runs a test on a node of each release, with a double of its own.
func onEachRelease(t *testing.T, test func(*testing.T, rig.Release, *shop, *esdbdouble.Double)) {
	t.Parallel()
	for name, release := range rig.Releases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			double := esdbdouble.Start(t)
			test(t, release, serveRelease(t, release, stores{data: t.TempDir(), events: double.URL()}), double)
		})
	}
}

func TestAReleasedBinarysLogOnEventStoreDBOpensAndSells(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release rig.Release, shop *shop, double *esdbdouble.Double) {
		plain := shop.sale(t, "plain")
		plain.open(client.Terms{Stock: mostBuyers})
		crowd := plain.startCrowd(4)
		crowd.awaitMore(20)
		crowd.stop()
		shop.Signal(syscall.SIGTERM)
		require.Zero(t, shop.Wait())

		shop.RestartCurrent(t)
		crowd.requireKept(plain)
		plain.hold("ann")
		plain.requireSound()
		s := shop.sale(t, "sizes")
		s.open(client.Terms{Items: []client.Item{{ID: "9", Stock: 1}}})
		s.hold("ann")
		s.requireSound()

		old := rig.Start(t, release.Command(t, "serve", "--listen", "127.0.0.1:0", "--events", double.URL()))
		rig.Await(t, "the release to refuse the log", func() error { return want(true, old.Exited()) })
		require.Contains(t, old.Output(), fmt.Sprint("its format version is ", events.FormatVersion))
	})
}

// Two nodes share the log without a cluster, so that each may be stale when the other has written.
func TestNodesSellOnlyFromTheRestoredLogOfEventStoreDB(t *testing.T) {
	t.Parallel()
	const stock = 30
	first, double := serveOnDouble(t)
	second := serve(t, stores{data: t.TempDir(), events: double.URL()})
	s := first.sale(t, "drop")
	s.open(client.Terms{Stock: stock, Segments: 3})
	s.hold("kept")
	restore := double.Backup()
	for round := range 3 {
		sold := tally(atOnce(2*stock, func(i int) error {
			return []*shop{first, second}[i%2].sale(t, s.id).tryOne(buyer(round*100 + i))
		}))
		require.Equal(t, stock+1, sold["sold_out"], "round %d: %v", round, sold)
		require.Len(t, logged[*pb.StockReserved](s), stock)
		s.requireSound()
		restore(t)
	}
}
