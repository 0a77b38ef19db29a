package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/cmd/flashsale/node"
	"flashsale/events"
	"flashsale/events/sqlite"
	"flashsale/gateway/client"
	"flashsale/internal/beacon"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/beaconrig"
	"flashsale/test/rig/etcdrig"
	"flashsale/test/rig/pgrig"
)

// openDraw has twelve enter for three units, and returns the commitment.
func (s *sale) openDraw() string {
	s.open(client.Terms{Stock: 3, Segments: 2, DrawOpensAt: time.Now().Add(-time.Minute), StartsAt: time.Now().Add(time.Hour)})
	for i := range 12 {
		s.join(keyedFor(buyer(i), false))
	}
	return s.awaitDraw(func(d client.Draw) bool { return d.Entries == 12 }).Commitment
}

// drawn is all that a draw decides.
type drawn struct {
	seed    string
	winners []string
}

func (s *sale) drawNow(commitment string) (d drawn) {
	s.change(client.Patch{StartsAt: &client.Moment{At: time.Now()}})
	s.awaitStock(units{held: 3})
	draw := s.awaitDraw(func(d client.Draw) bool { return d.Seed != "" })
	seed, err := hex.DecodeString(draw.Seed)
	require.NoError(s, err)
	require.Equal(s, []string{commitment, commitment}, []string{draw.Commitment, fmt.Sprintf("%x", sha256.Sum256(seed))})
	for _, won := range logged[*pb.StockReserved](s) {
		d.winners = append(d.winners, won.GetUserId())
	}
	slices.Sort(d.winners)
	s.requireSound()
	return drawn{draw.Seed, d.winners}
}

func (s *shop) get(t *testing.T, path string) string {
	t.Helper()
	response, err := s.api.Open(t.Context(), client.Request{Method: http.MethodGet, Path: path})
	require.NoError(t, err, path)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

// allThatIsShown is what an admin's key can read of a sale, and what the node has printed.
func (s *shop) allThatIsShown(t *testing.T, sale string) string {
	shown := []string{s.Output()}
	for _, path := range []string{"", "/draw", "/stock", "/segments", "/audit"} {
		shown = append(shown, s.get(t, "/v1/sales/"+sale+path))
	}
	for _, path := range []string{"/v1/events", "/v1/sales", "/v1/orders", "/v1/log", "/v1/projections", "/v1/webhooks", "/readyz", "/metrics"} {
		shown = append(shown, s.get(t, path))
	}
	return strings.Join(shown, "\n")
}

func seedIn(t *testing.T, log stores, sale string) string {
	t.Helper()
	store, err := node.OpenLog(t.Context(), log.log(), true, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer store.Close()
	seed, err := events.KeepSeed(t.Context(), store, sale, nil)
	require.NoError(t, err)
	return hex.EncodeToString(seed)
}

func TestEveryCopyOfALogMakesTheSameDraw(t *testing.T) {
	t.Parallel()
	for _, stack := range stacks {
		t.Run(stack.name, func(t *testing.T) {
			t.Parallel()
			newStores := stack.start(t)
			live, backup, restored := serve(t, newStores(t)), embedded(t), newStores(t)
			s := live.sale(t, "Drop_1")
			commitment := s.openDraw()
			copyLog(t, live.stores, backup)
			shown := live.allThatIsShown(t, s.id)
			first := s.drawNow(commitment)
			seed, _ := hex.DecodeString(first.seed)
			require.Contains(t, shown, commitment)
			require.NotContains(t, shown, first.seed)
			require.NotContains(t, shown, base64.RawStdEncoding.EncodeToString(seed))

			copyLog(t, backup, restored)
			again := serve(t, restored)
			again.endRecovery(t)
			s = again.sale(t, s.id)
			require.Equal(t, first, s.drawNow(commitment))

			must(s, func() (client.Sale, error) { return s.api.End(t.Context(), s.id) })
			for _, won := range logged[*pb.StockReserved](s) {
				s.done(s.confirm(won.GetReservationId(), "paid-"+won.GetUserId()))
			}
			require.Equal(t, first.seed, seedIn(t, restored, s.id))
			rig.Await(t, "the purge", func() error { return s.api.Purge(t.Context(), s.id) })
			rig.Await(t, "the seed to be erased", func() error { return want("", seedIn(t, restored, s.id)) })
		})
	}
}

func TestAStandbyThatLacksTheDrawMakesTheSameOne(t *testing.T) {
	t.Parallel()
	primary := pgrig.Start(t)
	database := primary.Database(t)
	standby := primary.StartStandby(t)
	before := serve(t, stores{data: t.TempDir(), events: database})
	s := before.sale(t, "drop")
	commitment := s.openDraw()
	primary.AwaitCaughtUp(t)
	standby.Replication.Stall()
	first := s.drawNow(commitment)
	before.Kill()
	standby.Promote(t)

	s = serve(t, stores{data: t.TempDir(), events: strings.Replace(database, primary.Address, standby.Address, 1)}).sale(t, s.id)
	require.Empty(t, logged[*pb.SaleDrawn](s))
	require.Equal(t, first, s.drawNow(commitment))
}

// awaitingRealRound is a log with sales that were created in 2023, and wait for the one round of quicknet that the tests know.
func awaitingRealRound(t *testing.T, sales ...string) stores {
	data, starts := embedded(t), beacon.DueAt(beaconrig.RealRound).Add(-10*time.Second)
	store, err := sqlite.Open(t.Context(), data.data)
	require.NoError(t, err)
	defer store.Close()
	require.NoError(t, events.RaiseFormat(t.Context(), store))
	opens := starts.Add(-time.Hour)
	for _, sale := range sales {
		created := events.New(&pb.SaleCreated{Terms: &pb.Terms{
			Version: 1, Stock: 1, Segments: 2, HoldSeconds: 600, WaitingList: true, HasLine: true, HasDraw: true, Paused: sale == "paused",
			DrawOpensAt: timestamppb.New(opens), StartsAt: timestamppb.New(starts), DrawBeacon: true, BeaconRound: beaconrig.RealRound,
		}}, opens)
		require.NoError(t, events.Commit(t.Context(), store, events.SaleStream(sale), events.NoStream, []events.Event{created}, events.Guard{}))
	}
	return data
}

func (s *sale) requireDrawnFromRealRound() {
	draw := s.awaitDraw(func(d client.Draw) bool { return d.Seed != "" })
	require.Equal(s, client.Draw{
		Seed: fmt.Sprintf("%x", sha256.Sum256(append(beaconrig.RealSignature(), s.id...))), DrawnAt: draw.DrawnAt,
		BeaconRound: new(int64(beaconrig.RealRound)), BeaconSignature: hex.EncodeToString(beaconrig.RealSignature()),
	}, draw)
	s.requireSound()
}

func TestARelayThatFailsDelaysOnlyTheDraw(t *testing.T) {
	t.Parallel()
	relay := beaconrig.Start(t, beacon.Quicknet(), beaconrig.Silent)
	shop := serve(t, awaitingRealRound(t, "drop", "posted", "paused"), "--beacon-url", relay.URL)
	s, posted, paused := shop.sale(t, "drop"), shop.sale(t, "posted"), shop.sale(t, "paused")
	s.requireRefusal(s.tryOne("hasty"), 409, "not_started")
	late := s.join(keyedFor("late", false))
	awaitCause := func(cause string) {
		rig.Await(t, "/readyz to say "+cause, func() error { return want(true, strings.Contains(shop.get(t, "/readyz"), cause)) })
	}
	awaitCause("Timeout")
	relay.Set(beaconrig.Serving(beaconrig.Sign(beaconrig.RealRound)))
	awaitCause("not the beacon's")
	require.Contains(t, shop.get(t, "/metrics"), "\nflashsale_check_ok{check=\"beacon\"} 0\n")
	require.Contains(t, shop.get(t, "/metrics"), "\nflashsale_ready 1\n")
	other := shop.sale(t, "other")
	other.open(client.Terms{Stock: 1})
	other.hold("ann")

	post := func(s *sale, signature []byte) error {
		_, err := retry(func() (client.Draw, error) {
			return s.api.DrawFromBeacon(t.Context(), s.id, hex.EncodeToString(signature))
		})
		return err
	}
	s.requireRefusal(post(posted, beaconrig.Sign(beaconrig.RealRound)), 422, "invalid_request")
	s.requireRefusal(post(other, beaconrig.RealSignature()), 422, "invalid_request")
	s.requireRefusal(post(paused, beaconrig.RealSignature()), 409, "paused")
	require.NoError(t, post(posted, beaconrig.RealSignature()))
	require.NoError(t, post(posted, beaconrig.RealSignature()))
	posted.requireDrawnFromRealRound()
	require.Empty(t, logged[*pb.SaleDrawn](s))

	relay.Set(beaconrig.Serving(beaconrig.RealSignature()))
	s.requireDrawnFromRealRound()
	rig.Await(t, "the late entry to be served", func() error { return want("held", s.read(late.ID).Status) })
	awaitCause(`{"name":"beacon","vital":false,"ok":true`)
	require.Empty(t, logged[*pb.SaleDrawn](paused))
	must(paused, func() (client.Sale, error) { return paused.api.Resume(t.Context(), paused.id) })
	paused.requireDrawnFromRealRound()
}

func TestThreeNodesThatAllFetchARoundDrawOnce(t *testing.T) {
	t.Parallel()
	sales, database := []string{"a", "b", "c"}, pgrig.Database(t)
	copyLog(t, awaitingRealRound(t, sales...), stores{events: database})
	relay := beaconrig.Start(t, beacon.Quicknet(), beaconrig.Serving(beaconrig.RealSignature()))
	nodes := serveClusterOn(t, database, etcdrig.Start(t), "--beacon-url", relay.URL)
	require.Zero(t, relay.Asked.Load(), "a backup makes no draw")
	nodes[0].endRecovery(t)
	for i, id := range sales {
		s := nodes[i].sale(t, id)
		s.requireDrawnFromRealRound()
		require.Len(t, logged[*pb.SaleDrawn](s), 1)
	}
}
