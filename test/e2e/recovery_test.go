package e2e

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/etcdrig"
	"flashsale/test/rig/pgrig"
)

// shortHold is long enough for a copy to begin on a busy machine.
const shortHold = 4

// log is the argument that names the event log to flashsale copy.
func (s stores) log() string { return cmp.Or(s.events, s.data) }

func copyLog(t *testing.T, from, to stores, flags ...string) string {
	t.Helper()
	code, output := run(t, append([]string{"copy", "--from", from.log(), "--to", to.log()}, flags...)...)
	require.Zero(t, code, output)
	return output
}

func (s *shop) recovering(t *testing.T) bool {
	t.Helper()
	log, err := s.api.LogFormat(t.Context())
	require.NoError(t, err)
	return log.Recovering
}

func (s *shop) endRecovery(t *testing.T) {
	t.Helper()
	code, output := run(t, "recover", "--done", "--url", s.URL)
	require.Zero(t, code, output)
}

func (s *sale) reportPaid(id, user string) (client.Reservation, error) {
	return retry(func() (client.Reservation, error) {
		return s.api.ReportPayment(s.Context(), client.Payment{ReservationID: id, Outcome: "paid", Reference: "charge-" + user})
	})
}

// keyedFor is the one purchase that the shop makes for a buyer.
func keyedFor(user string, recovery bool) client.Purchase {
	return client.Purchase{UserID: user, IdempotencyKey: "order-" + user, Recovery: recovery}
}

// awaitTime also lets a node that ought to do nothing have the time to do it.
func awaitTime(t *testing.T, at time.Time) {
	rig.Await(t, "a time to pass", func() error { return want(true, time.Since(at) > 600*time.Millisecond) })
}

func TestABackupIsRecoveredFromTheShopsOwnRecords(t *testing.T) {
	t.Parallel()
	for _, stack := range stacks {
		t.Run(stack.name, func(t *testing.T) {
			t.Parallel()
			newStores := stack.start(t)
			lost, backup, restored := serve(t, newStores(t)), embedded(t), newStores(t)
			ids := sellAcrossABackup(lost.sale(t, "drop"), func() { copyLog(t, lost.stores, backup) })
			lost.Kill()

			copyLog(t, backup, restored)
			shop := serve(t, restored)
			require.Contains(t, shop.Output(), "flashsale recover --done")
			s := shop.sale(t, "drop")
			awaitTime(t, s.read(ids["idle"]).ExpiresAt)
			shop.Restart(t)
			require.True(t, shop.recovering(t))
			replayTheShopsRecords(s, ids)

			shop.endRecovery(t)
			s.awaitStock(units{remaining: 1, sold: 7})
			require.Equal(t, "expired", s.read(ids["idle"]).Status)
			shop.Restart(t)
			require.False(t, shop.recovering(t))
			_, err := s.try(keyedFor("too-late", true))
			s.requireRefusal(err, 409, "wrong_status")
			require.Equal(t, map[string]int{"": 1, "sold_out": 9}, tally(atOnce(10, func(i int) error { return s.tryOne(buyer(i)) })))
			for _, user := range []string{"ann", "bob", "late", "cat", "dan", "eve", "fay"} {
				r := s.read(ids[user])
				require.Equal(t, []string{user, "confirmed", "charge-" + user}, []string{r.UserID, r.Status, r.PaymentReference})
			}
			s.requireSound()
		})
	}
}

// sellAcrossABackup sells out, and returns the reservation's id that the shop has stored for each buyer.
func sellAcrossABackup(s *sale, backUp func()) (ids map[string]string) {
	ids = map[string]string{}
	hold := func(users ...string) {
		for _, user := range users {
			ids[user] = s.buy(keyedFor(user, false)).ID
		}
	}
	s.open(client.Terms{Stock: 8, HoldSeconds: 600})
	hold("ann", "bob")
	s.done(s.reportPaid(ids["ann"], "ann"))
	s.change(client.Patch{HoldSeconds: new(int64(shortHold))})
	hold("gone", "late", "idle")
	s.change(client.Patch{HoldSeconds: new(int64(600))})
	backUp()

	s.done(s.cancel(ids["gone"]))
	hold("cat", "dan", "eve", "fay")
	for _, user := range []string{"bob", "cat", "dan", "eve", "fay"} {
		s.done(s.reportPaid(ids[user], user))
	}
	return ids
}

// replayTheShopsRecords follows the node's steps. The buyer "late" has paid while the log was down.
func replayTheShopsRecords(s *sale, ids map[string]string) {
	s.requireRefusal(s.tryOne("stranger"), 409, "paused")
	require.True(s, s.buy(keyedFor("ann", true)).replayed, "an order that the backup has is not bought twice")
	for _, user := range []string{"ann", "bob", "late"} {
		require.Equal(s, "confirmed", s.done(s.reportPaid(ids[user], user)).Status)
	}
	for _, user := range []string{"cat", "dan", "eve", "fay"} {
		_, err := s.reportPaid(ids[user], user)
		require.Contains(s, s.requireRefusal(err, 404, "not_found").Detail, "recovery: true")
		if user == "fay" {
			_, err := s.try(keyedFor(user, true))
			require.Contains(s, s.requireRefusal(err, 409, "sold_out").Detail, "cancel the unpaid holds")
			require.Equal(s, "cancelled", s.done(s.cancel(ids["gone"])).Status)
		}
		lostID := ids[user]
		ids[user] = s.buy(keyedFor(user, true)).ID
		_, err = s.reportPaid(lostID, user)
		s.requireRefusal(err, 404, "not_found") // It names nobody else's reservation, though its ordinal is used again.
		s.done(s.reportPaid(ids[user], user))
	}
	require.Equal(s, "held", s.read(ids["idle"]).Status)
}

func TestTimeDecidesNothingInARecoveryOfThreeNodes(t *testing.T) {
	t.Parallel()
	postgres, etcd := pgrig.Start(t), etcdrig.Start(t)
	lost := serve(t, embedded(t))
	due := time.Now().Add(shortHold * time.Second)
	draw, line, over := lost.sale(t, "draw"), lost.sale(t, "line"), lost.sale(t, "over")
	draw.open(client.Terms{Stock: 2, DrawOpensAt: time.Now().Add(-time.Minute), StartsAt: due})
	winner := draw.join(keyedFor("winner", false))
	draw.join(keyedFor("entrant", false))
	line.open(client.Terms{Stock: 2, WaitingList: true})
	holds := []client.Reservation{line.hold("first"), line.hold("second")}
	next := line.join(keyedFor("next", false))
	over.open(client.Terms{Stock: 1, WaitingList: true, EndsAt: due})
	overHold, unserved := over.hold("first"), over.join(keyedFor("unserved", false))
	database := postgres.Database(t)
	copyLog(t, lost.stores, stores{events: database})
	lost.Kill()

	nodes := serveClusterOn(t, database, etcd, "--retain", "1ms")
	nodes[0].peers = []*client.Client{nodes[1].api, nodes[2].api}
	draw, line, over = nodes[0].sale(t, "draw"), nodes[1].sale(t, "line"), nodes[2].sale(t, "over")
	awaitTime(t, due)
	for _, hold := range holds {
		line.done(line.cancel(hold.ID))
	}
	over.done(over.cancel(overHold.ID))
	over.requireRefusal(over.api.Purge(t.Context(), over.id), 409, "sale_in_use")

	// The lost events had drawn the sale, and the winner had paid.
	rig.Await(t, "the notice to be put off", func() error {
		_, err := draw.api.ReportPayment(t.Context(), client.Payment{ReservationID: winner.ID, Outcome: "paid", Reference: "charge-winner"})
		require.True(t, client.Transient(err), "nothing is recorded, so the provider must send it again: %v", err)
		return want(true, strings.Contains(err.Error(), "this entry still waits"))
	})
	_, err := draw.try(keyedFor("winner", true))
	require.Contains(t, draw.requireRefusal(err, 409, "wrong_status").Detail, "cancel it")
	draw.done(draw.cancel(winner.ID))
	draw.done(draw.reportPaid(draw.buy(client.Purchase{UserID: "winner", Recovery: true}).ID, "winner"))
	line.buy(keyedFor("ahead", true))
	results, err := over.batch([]client.Purchase{{UserID: "marked", Recovery: true}, {UserID: "unmarked"}})
	require.NoError(t, err)
	require.Equal(t, "held", results[0].Reservation.Status)
	require.Equal(t, "paused", results[1].Code)

	require.Empty(t, logged[*pb.SaleDrawn](draw))
	require.Equal(t, "waiting", line.read(next.ID).Status)
	require.Equal(t, "waiting", over.read(unserved.ID).Status)
	require.Empty(t, logged[*pb.ChargeRecorded](draw), "no charge is listed to return")

	nodes[1].endRecovery(t)
	for _, node := range nodes {
		rig.Await(t, "every node to sell", func() error { return want(false, node.recovering(t)) })
	}
	draw.awaitStock(units{held: 1, sold: 1})
	line.awaitStock(units{held: 2})
	require.Equal(t, "held", line.read(next.ID).Status)
	require.Equal(t, "unserved", over.read(unserved.ID).Status)
	for _, s := range []*sale{draw, line, over} {
		s.requireSound()
	}
}

func TestALogThatWasRestoredByOtherMeansIsRecoveredOnRequest(t *testing.T) {
	t.Parallel()
	const adminKey, shopKey = "the-key-of-the-admin", "the-key-of-the-shop"
	data := embedded(t)
	before := serve(t, data)
	s := before.sale(t, "drop")
	s.open(client.Terms{Stock: 5, HoldSeconds: 2})
	held := s.hold("ann")
	before.Kill()

	until := time.Now().Add(time.Hour).Truncate(time.Second)
	node := serve(t, data, "--recover", "--keep-holds-until", until.Format(time.RFC3339), "--admin-keys", adminKey, "--shop-keys", shopKey)
	admin, shop := &sale{T: t, id: s.id, api: client.New(node.URL, adminKey)}, &sale{T: t, id: s.id, api: client.New(node.URL, shopKey)}
	defer admin.api.Close()
	defer shop.api.Close()
	rig.Await(t, "the hold to be kept", func() error { return want(true, shop.read(held.ID).ExpiresAt.Equal(until)) })
	shop.requireRefusal(shop.tryOne("bob"), 409, "paused")
	_, err := shop.try(keyedFor("bob", true))
	shop.requireRefusal(err, 403, "forbidden")
	_, err = shop.batch([]client.Purchase{keyedFor("bob", true)})
	shop.requireRefusal(err, 403, "forbidden")
	_, err = shop.api.EndRecovery(t.Context())
	shop.requireRefusal(err, 403, "forbidden")
	_, err = admin.try(client.Purchase{UserID: "bob", Recovery: true, Wait: true})
	admin.requireRefusal(err, 422, "invalid_request")
	admin.buy(keyedFor("bob", true))
	node.Kill()

	after := serve(t, data)
	code, output := run(t, "recover", "--url", after.URL)
	require.Zero(t, code, output)
	require.True(t, strings.Contains(output, "is being recovered") && strings.Contains(output, "\n5. Run flashsale recover --done"), output)
	after.endRecovery(t)
	after.endRecovery(t)
	s = after.sale(t, s.id)
	s.hold("cat")
	s.requireSound()
}

func TestABackupThatWasOnlyLookedAtCanBeBroughtUpToDate(t *testing.T) {
	t.Parallel()
	live, backup := serve(t, embedded(t)), embedded(t)
	s := live.sale(t, "drop")
	s.open(client.Terms{Stock: 5})
	held := s.hold("ann")
	copyLog(t, live.stores, backup)
	rehearsal := serve(t, backup)
	copied := rehearsal.sale(t, s.id)
	require.Equal(t, held, copied.read(held.ID))
	copied.requireRefusal(copied.tryOne("bob"), 409, "paused")
	rehearsal.stop(t)
	s.hold("cat")
	require.Contains(t, copyLog(t, live.stores, backup), "Copied")
}
