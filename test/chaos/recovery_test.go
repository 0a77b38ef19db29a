//go:build linux

package chaos

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/pgrig"
	"flashsale/test/rig/scenario"
)

// recoverFrom restores a backup beside the site, as if the site had been lost just now. The site's faults go on
// meanwhile. A nil backup is none.
func (s *site) recoverFrom(b *backup) {
	if b == nil {
		return
	}
	b.closeShop()
	b.draw.AwaitWinners(s.t, s.nodes[0].api)
	onPostgres := s.standby != nil
	s.recoveries.Go(func() {
		s.t.Run("recover "+b.sale, func(t *testing.T) { b.restoreAndRecover(t, onPostgres) })
	})
}

func (b *backup) restoreAndRecover(t *testing.T, onPostgres bool) {
	target := t.TempDir()
	flags := []string{"--data", target}
	if onPostgres {
		target = pgrig.Start(t).Database(t)
		flags = []string{"--events", target, "--views", target}
	}
	restoring := startCopy(t, b.folder, target)
	require.Zero(t, restoring.Wait(), restoring.Output())
	restored := time.Now()
	n := rig.Serve(t, flags...)
	ctx, api := t.Context(), client.New(n.URL, "")
	defer api.Close()

	b.requireRefusals(t, api)
	startNow(t, api, b.draw)
	for _, key := range b.restocks {
		_, err := scenario.Insist(t, func() (int64, error) {
			total, _, err := api.AdjustItem(ctx, b.sale, shopItem, shopRestock, key)
			return total, err
		})
		require.NoError(t, err)
	}
	// The node is killed when only a part of the orders has been repeated, and the operator begins again.
	scenario.Replay(t, api, slices.DeleteFunc(slices.Clone(b.orders), func(o scenario.Order) bool { return o.Paid && o.Hold.Quantity > 1 }))
	n.Restart(t)
	b.requireRefusals(t, api)
	lacked := scenario.Replay(t, api, b.orders)
	require.Positive(t, lacked, "the backup should lack some orders")

	log, err := api.Events(ctx, client.EventQuery{})
	require.NoError(t, err)
	decided := slices.DeleteFunc(slices.Clone(log), func(e events.Recorded) bool { return e.Time.Before(restored) })
	require.NoError(t, scenario.CheckRecovering(decided, b.orders))
	t.Logf("the backup has %d events, and lacks %d of the shop's %d orders", len(log)-len(decided), lacked, len(b.orders))

	_, err = api.EndRecovery(ctx)
	require.NoError(t, err)
	b.draw.AwaitWinners(t, api)
	require.NoError(t, scenario.CheckOrders(scenario.Feed(t, api, b.sale), b.orders))
	b.sellWhatIsUnpaid(t, n, api)
	for _, id := range []string{b.sale, b.draw.ID, dropSale} {
		scenario.RequireSound(t, api, id)
	}
	requireAudit(t, &node{api: api}, sale)
}

func (b *backup) requireRefusals(t *testing.T, api *client.Client) {
	for id, item := range map[string]string{sale: "", dropSale: dropItems[0], b.sale: shopItem} {
		_, err := scenario.Insist(t, func() (client.Reservation, error) {
			r, _, err := api.Reserve(t.Context(), id, client.Purchase{UserID: "stranger", Item: item, Wait: id == dropSale, IdempotencyKey: "k"})
			return r, err
		})
		require.Equal(t, "paused", client.Code(err), "a backup sells: %s answers %v", id, err)
	}
}

// sellWhatIsUnpaid shows that the recovered sale has just those units left that nobody has paid for.
func (b *backup) sellWhatIsUnpaid(t *testing.T, n *rig.Node, api *client.Client) {
	left := int64(shopStock + shopRestock*len(b.restocks))
	for _, o := range b.orders {
		if o.Paid {
			left -= o.Hold.Quantity
		}
	}
	(&site{t: t, nodes: []*node{{Node: n, api: api}}}).sellTheRest(b.sale, shopItem, left)
}
