//go:build linux

package powercut

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/cmd/flashsale/node"
	"flashsale/events"
	"flashsale/events/logcopy"
	"flashsale/events/sqlite"
	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/scenario"
)

// recovery is a backup, the shop's own records, and the record of the folder that the backup is restored into.
type recovery struct {
	*shop
	backup string
	// draw has its entries in the backup, and falls due during the recovery.
	draw   *scenario.Draw
	orders []scenario.Order
	// These are lengths of the record: when the copy had ended, before and after the request to end the recovery, and
	// before and after a start with --recover.
	copied, ending, ended, beginningAgain, begunAgain int
}

func TestARestoredBackupSellsNothingAfterAPowerCutUntilItsRecoveryHasEnded(t *testing.T) {
	rig.Slow(t)
	r := sellAcrossABackup(t)
	r.shop = &shop{t: t}
	r.folder, r.record = recordFolder(t)
	t.Cleanup(r.stop)
	var copying int // The folder has the events by then, and the copy has yet to check them.
	copyLog(t, r.backup, r.folder, func(p logcopy.Progress) {
		if p.Phase == logcopy.Checking {
			copying = r.record.length()
		}
	})
	require.Positive(t, copying)
	r.copied = r.record.length()

	r.start()
	startNow(t, r.api, r.draw)
	require.Positive(t, scenario.Replay(t, r.api, r.orders), "the backup should lack some orders")
	r.ending = r.record.length()
	_, err := r.api.EndRecovery(t.Context())
	require.NoError(t, err)
	r.ended = r.record.length()
	r.draw.AwaitWinners(t, r.api)
	r.buy(sale, 1)
	r.stop()

	r.beginningAgain = r.record.length()
	r.startWith(node.Config{Recover: true})
	r.begunAgain = r.record.length()
	r.stop()

	r.record.cutAtChosen(t, []int{copying, r.ended}, 0, r.finishFrom)
}

// sellAcrossABackup leaves orders that the backup has as paid, as held and not at all.
func sellAcrossABackup(t *testing.T) *recovery {
	s := openShop(t)
	r := &recovery{backup: t.TempDir(), draw: scenario.NewDraw("draw", 3, rand.New(rand.NewPCG(*seed, 4)))}
	hold := func(paid bool) {
		p := client.Purchase{UserID: fmt.Sprint("customer-", len(r.orders)), IdempotencyKey: "order", Item: "shoes"}
		held, _, err := s.api.Reserve(t.Context(), sale, p)
		require.NoError(t, err)
		r.orders = append(r.orders, scenario.Order{Purchase: p, Hold: held, Paid: paid})
	}
	settle := func(orders []scenario.Order) {
		for _, o := range orders {
			var err error
			if o.Paid {
				_, err = s.api.ReportPayment(t.Context(), o.Payment(o.Hold.ID))
			} else {
				_, err = s.api.Cancel(t.Context(), o.Hold.ID)
			}
			require.NoError(t, err)
		}
	}
	s.create(sale)
	r.draw.Create(t, s.api)
	r.draw.Enter(t, s.api)
	hold(true)
	settle(r.orders)
	hold(true)
	hold(false)
	copyLog(t, s.folder, r.backup, ignoreProgress)
	hold(true)
	settle(r.orders[1:])
	s.stop()
	return r
}

func ignoreProgress(logcopy.Progress) {}

func copyLog(t *testing.T, from, to string, report func(logcopy.Progress)) {
	source, target := openLog(t, sqlite.OpenReadOnly, from).Store, openLog(t, sqlite.Open, to).Store
	_, err := logcopy.Copy(t.Context(), source, target, report)
	require.NoError(t, err)
	require.NoError(t, source.Close())
	require.NoError(t, target.Close())
}

// finishFrom does what the operator has left to do after a cut.
func (r *recovery) finishFrom(t *testing.T, folder string, point int) {
	cut := time.Now()
	n, api, found := r.reopen(t, folder, point)
	log, err := api.LogFormat(t.Context())
	require.NoError(t, err)
	switch hasSale := found.types[[2]string{sale, "SaleCreated"}]; {
	case point <= r.ending && (hasSale || point >= r.copied), point >= r.begunAgain:
		require.True(t, log.Recovering, "a backup sells: the log is not recovering")
	case point >= r.ended && point <= r.beginningAgain:
		require.False(t, log.Recovering, "lost: the end of the recovery")
	}

	if point < r.copied {
		if found.types[[2]string{sale, "SaleCreated"}] {
			requirePaused(t, api)
		}
		n.Kill()
		copyLog(t, r.backup, folder, ignoreProgress)
		n.Restart(t)
		log.Recovering = true
	}
	if point < r.ending {
		if !found.types[[2]string{r.draw.ID, "SaleTermsChanged"}] {
			startNow(t, api, r.draw)
		}
		scenario.Replay(t, api, r.orders)
	}
	if log.Recovering {
		requirePaused(t, api)
		all, err := api.Events(t.Context(), client.EventQuery{})
		require.NoError(t, err)
		require.NoError(t, scenario.CheckRecovering(slices.DeleteFunc(all, func(e events.Recorded) bool { return e.Time.Before(cut) }), r.orders))
		_, err = api.EndRecovery(t.Context())
		require.NoError(t, err)
	}

	r.draw.AwaitWinners(t, api)
	(&shop{t: t, api: api, record: new(record)}).buy(sale, 5)
	require.NoError(t, scenario.CheckOrders(scenario.Feed(t, api, sale), r.orders))
	scenario.RequireSound(t, api, sale)
	scenario.RequireSound(t, api, r.draw.ID)
}

func requirePaused(t *testing.T, api *client.Client) {
	_, _, err := api.Reserve(t.Context(), sale, client.Purchase{UserID: "stranger", Item: "shoes"})
	require.Equal(t, "paused", client.Code(err), "a backup sells: it answers %v", err)
}
