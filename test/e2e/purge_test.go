package e2e

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/etcdrig"
	"flashsale/test/rig/hookrig"
	"flashsale/test/rig/kafkarig"
	"flashsale/test/rig/pgrig"
)

// forgotten begins the user ids of a sale that is to be purged.
const forgotten = "to-be-forgotten-"

// sellOutright sells to so many buyers of a sale that is to be purged, in turn with one of another sale.
func (s *sale) sellOutright(buyers int, other *sale) (last client.Reservation) {
	const batch = 100
	for first := 0; first < buyers; first += batch {
		purchases := make([]client.Purchase, batch)
		for i := range purchases {
			purchases[i] = client.Purchase{UserID: fmt.Sprint(forgotten, first+i), IdempotencyKey: "k", Confirm: true}
		}
		must(s, func() ([]client.Result, error) { return s.api.ReserveBatch(s.Context(), s.id, purchases) })
		last = s.buy(purchases[0]).Reservation
		other.hold(buyer(first))
	}
	return last
}

func (s *sale) end() {
	must(s, func() (client.Sale, error) { return s.api.End(s.Context(), s.id) })
}

func (s *sale) requireGone(reservation string) {
	s.Helper()
	for _, route := range [][3]string{
		{http.MethodGet}, {http.MethodGet, "/audit"}, {http.MethodPut, "", `{"stock":1}`}, {http.MethodPost, "/reservations", `{"user_id":"late"}`},
		{http.MethodGet, "/stock"},
	} {
		_, err := s.send(route[0], route[1], "", route[2])
		s.requireRefusal(err, http.StatusGone, "gone")
	}
	_, err := s.api.Reservation(s.Context(), reservation)
	s.requireRefusal(err, http.StatusGone, "gone")
}

func (s *shop) awaitRemovals(t *testing.T, pending int) {
	t.Helper()
	rig.Await(t, fmt.Sprint(pending, " purges to be pending"), func() error {
		metrics, err := s.api.Metrics(t.Context())
		return cmp.Or(err, want(true, strings.Contains(metrics, fmt.Sprintf("\nflashsale_purges_pending %d\n", pending))))
	})
}

func (s *sale) awaitOnlyPurge() {
	s.Helper()
	rig.Await(s, "the sale's events to be removed", func() error {
		feed, err := s.api.Events(s.Context(), client.EventQuery{SaleID: s.id})
		return cmp.Or(err, want(true, len(feed) == 1 && feed[0].Type() == "SalePurged"))
	})
}

func awaitForgotten(t *testing.T, folder string) {
	t.Helper()
	rig.Await(t, "the buyers to leave the files", func() error {
		files, err := filepath.Glob(filepath.Join(folder, "*"))
		for _, path := range files {
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(forgotten)) {
				return fmt.Errorf("%s has one", path)
			}
		}
		return err
	})
}

func TestAPurgeWaitsForAWebhookOutlivesAKillAndLeavesTheRestWorking(t *testing.T) {
	t.Parallel()
	for _, stack := range stacks {
		t.Run(stack.name, func(t *testing.T) {
			t.Parallel()
			receiver, stores := hookrig.Start(t), stack.start(t)(t)
			receiver.Answer(hookrig.Always(http.StatusServiceUnavailable))
			shop := serve(t, stores, webhookFlags(receiver)...)
			old, kept := shop.sale(t, "old"), shop.sale(t, "kept")
			old.open(client.Terms{Stock: 1000})
			kept.open(client.Terms{Stock: 1000})
			order := old.sellOutright(600, kept)
			old.requireRefusal(shop.api.Purge(t.Context(), old.id), http.StatusConflict, "sale_in_use")
			old.end()
			require.NoError(t, shop.api.Purge(t.Context(), old.id))
			old.requireGone(order.ID)
			shop.awaitRemovals(t, 1)
			whole, err := shop.api.Events(t.Context(), client.EventQuery{})
			require.NoError(t, err)

			shop.Restart(t)
			old.requireGone(order.ID)
			receiver.Answer(hookrig.Always(http.StatusOK))
			receiver.Require(whole)
			require.Greater(t, len(whole), 600)
			old.awaitOnlyPurge()
			shop.awaitRemovals(t, 0)
			if stores.data != "" {
				awaitForgotten(t, stores.data)
			}

			for _, command := range []string{"rebuild", "audit"} {
				code, output := run(t, command, "--url", shop.URL)
				require.Zero(t, code, output)
			}
			old.requireGone(order.ID)
			kept.hold("afterwards")
			kept.requireSound()
			receiver.AwaitEvent(lastOf(kept.events()))

			target := embedded(t)
			code, output := run(t, "copy", "--from", stores.data+stores.events, "--to", target.data)
			require.Zero(t, code, output)
			moved := serve(t, target)
			moved.sale(t, old.id).requireGone(order.ID)
			moved.sale(t, kept.id).requireSound()
			awaitForgotten(t, target.data)
		})
	}
}

// purgeWithout sells and purges on a node that lacks a follower, which the removal must wait for. It returns the feed.
func purgeWithout(t *testing.T, stores stores, follower string) []events.Recorded {
	t.Helper()
	shop := serve(t, stores)
	old, kept := shop.sale(t, "old"), shop.sale(t, "kept")
	old.open(client.Terms{Stock: 1000})
	kept.open(client.Terms{Stock: 1000})
	old.sellOutright(100, kept)
	old.end()
	require.NoError(t, shop.api.Purge(t.Context(), old.id))
	waits := regexp.MustCompile(`waits for a follower.*` + follower)
	rig.Await(t, "the removal to wait", func() error {
		require.NotContains(t, shop.Output(), "removed the events")
		return want(true, waits.MatchString(shop.Output()))
	})
	feed, err := shop.api.Events(t.Context(), client.EventQuery{})
	require.NoError(t, err)
	require.Greater(t, len(feed), 100)
	shop.Kill()
	return feed
}

// The released binary also shows that a checkpoint of its making is understood.
func TestAPurgeWaitsForAURLThatOnlyTheLogKnows(t *testing.T) {
	t.Parallel()
	receiver, stores := hookrig.Start(t), embedded(t)
	released := rig.Format2.Serve(t, append(stores.flags(), webhookFlags(receiver)...)...)
	api := client.New(released.URL, "")
	defer api.Close()
	_, _, err := api.CreateSale(t.Context(), "heard", client.Terms{Stock: 1})
	require.NoError(t, err)
	released.Signal(syscall.SIGTERM)
	require.Zero(t, released.Wait())
	require.NotEmpty(t, receiver.Attempts())

	feed := purgeWithout(t, stores, "webhook")
	shop := serve(t, stores, webhookFlags(receiver)...)
	receiver.Require(feed)
	require.Len(t, receiver.AwaitEvent(lastOf(feed)), len(feed), "nothing is repeated")
	shop.sale(t, "old").awaitOnlyPurge()
}

func TestAPurgeWaitsForARelayThatOnlyTheLogKnows(t *testing.T) {
	t.Parallel()
	broker, stores := kafkarig.Start(t), embedded(t)
	serve(t, stores, "--kafka", broker.Address).Kill()
	feed := purgeWithout(t, stores, "kafka")

	shop := serve(t, stores, "--kafka", broker.Address)
	shop.sale(t, "old").awaitOnlyPurge()
	shop.awaitRemovals(t, 0)
	shop.sale(t, "kept").hold("afterwards")
	left, err := shop.api.Events(t.Context(), client.EventQuery{})
	require.NoError(t, err)
	old := slices.DeleteFunc(slices.Clone(left), func(e events.Recorded) bool { return e.Stream.Sale != "old" })
	require.Len(t, old, 1, "the feed has only the purge")
	var topic string
	rig.Await(t, "the relay to go on after the removal", func() error {
		topic = fmt.Sprint(broker.Records(t, "flashsale.events"))
		return want(true, strings.Contains(topic, lastOf(left).ID.String()))
	})
	for _, e := range slices.Concat(feed, left) {
		require.Contains(t, topic, e.ID.String())
	}
}

func lastOf(feed []events.Recorded) events.Recorded { return feed[len(feed)-1] }

func TestAClusterPurgesWhatIsOlderThanItRetains(t *testing.T) {
	t.Parallel()
	shop := serveThree(t, pgrig.Start(t), etcdrig.Start(t), "--retain", "1s")
	old, held, open := shop.sale(t, "old"), shop.sale(t, "held"), shop.sale(t, "open")
	for _, s := range []*sale{old, held, open} {
		s.open(client.Terms{Stock: 1000})
	}
	order, hold := old.sellOutright(100, open), held.hold("payer")
	held.end()
	old.end()
	old.awaitOnlyPurge()
	for node := range 3 {
		rig.Await(t, "the node's stock view to read of the purge", func() error {
			_, err := old.via(node).api.Stock(t.Context(), old.id)
			return want("gone", client.Code(err))
		})
		old.via(node).requireGone(order.ID)
	}
	held.done(held.confirm(hold.ID, "paid"))
	held.awaitOnlyPurge()
	open.requireSound()
}

func TestRetentionKeepsASaleUntilItsChargesAreReturned(t *testing.T) {
	t.Parallel()
	for _, stack := range stacks {
		t.Run(stack.name, func(t *testing.T) {
			t.Parallel()
			shop := serve(t, stack.start(t)(t))
			owing, settled := shop.sale(t, "owing"), shop.sale(t, "settled")
			owing.open(client.Terms{Stock: 1})
			settled.open(client.Terms{Stock: 1})
			order := owing.done(owing.reportPaid(owing.hold("ann").ID, "ann"))
			_, err := owing.reportPaid(order.ID, "again")
			owing.requireRefusal(err, http.StatusConflict, "reference_mismatch")
			owing.end()
			settled.end()
			shop.stop(t)

			shop.AddFlags("--retain", "1ms")
			shop.Restart(t)
			settled.awaitOnlyPurge()
			rig.Await(t, "the node to say why it keeps the sale", func() error {
				return want(true, strings.Contains(shop.Output(), "the sale owing has charges to return"))
			})
			require.Equal(t, "confirmed", owing.read(order.ID).Status)

			owing.done(retry(func() (client.Reservation, error) {
				return shop.api.ReportPayment(t.Context(), client.Payment{ReservationID: order.ID, Outcome: "refunded", Reference: "charge-again"})
			}))
			owing.awaitOnlyPurge()
		})
	}
}
