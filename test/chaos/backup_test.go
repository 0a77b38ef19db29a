//go:build linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/scenario"
)

const shopItem, shopStock, shopRestock = "ticket", 10, 5

// backup is a copy of the site's log that is taken during a fault, and a shop that keeps its own records across it.
type backup struct {
	*site
	folder, sale string
	// draw has its entries in the backup, and is made after it.
	draw *scenario.Draw

	stopping atomic.Bool
	buyers   sync.WaitGroup
	// paidAfter counts the paid orders that began after the copy had ended.
	paidAfter atomic.Int64
	copied    atomic.Bool

	mu     sync.Mutex
	orders []scenario.Order
	// restocks are idempotency keys.
	restocks []string
}

func (s *site) prepareBackup(round int) *backup {
	t, api, random := s.t, s.nodes[0].api, rand.New(rand.NewPCG(*seed+3, uint64(round)))
	b := &backup{site: s, folder: t.TempDir(), sale: fmt.Sprint("shop-", round), draw: scenario.NewDraw(fmt.Sprint("shop-draw-", round), 12, random)}
	rig.Await(t, "the shop's sale to open", func() error {
		_, _, err := api.CreateSale(t.Context(), b.sale, client.Terms{
			Segments: 4, HoldSeconds: 2, MaxHoldSeconds: 86_400, PerUserLimit: new(int64(0)), Currency: "USD",
			Items: []client.Item{{ID: shopItem, Stock: shopStock, Price: new(int64(2500))}},
		})
		return err
	})
	b.draw.Create(t, api)
	b.draw.Enter(t, api)
	var buyers atomic.Int64
	for range 4 {
		random := fork(random)
		b.buyers.Go(func() {
			for !b.stopping.Load() && t.Context().Err() == nil {
				b.shop(fmt.Sprint("buyer-", buyers.Add(1)), random)
			}
		})
	}
	t.Cleanup(b.buyers.Wait)
	return b
}

// hold restocks whenever the sale has sold out.
func (b *backup) hold(user string, random *rand.Rand) (o scenario.Order) {
	o.Purchase = client.Purchase{UserID: user, IdempotencyKey: "order", Item: shopItem, Quantity: 1 + random.Int64N(2)}
	for try := 0; ; try++ {
		told, _ := b.crowd.send(random, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
			r, _, err := api.Reserve(ctx, b.sale, o.Purchase)
			return r, err
		})
		if o.Hold = told.told; told.code != "sold_out" {
			assert.Empty(b.t, told.code, "%+v", o)
			return o
		}
		key := fmt.Sprint(user, "-", try)
		told, _ = b.crowd.send(random, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
			_, _, err := api.AdjustItem(ctx, b.sale, shopItem, shopRestock, key)
			return client.Reservation{}, err
		})
		assert.Empty(b.t, told.code)
		b.mu.Lock()
		b.restocks = append(b.restocks, key)
		b.mu.Unlock()
	}
}

// shop takes one hold, and pays for it, cancels it or lets it run out.
func (b *backup) shop(user string, random *rand.Rand) {
	afterCopy := b.copied.Load()
	o := b.hold(user, random)
	switch random.IntN(6) {
	case 0:
	case 1:
		told, _ := b.crowd.send(random, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
			return api.Cancel(ctx, o.Hold.ID)
		})
		assert.Empty(b.t, told.code, "%+v", o)
	default:
		if b.pay(&o, random); o.Paid && afterCopy {
			b.paidAfter.Add(1)
		}
	}
	b.record(o)
}

func (b *backup) pay(o *scenario.Order, random *rand.Rand) {
	told, _ := b.crowd.send(random, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
		return api.ReportPayment(ctx, o.Payment(o.Hold.ID))
	})
	assert.Contains(b.t, []string{"", "hold_expired"}, told.code, "%+v", o)
	o.Paid = told.code == ""
}

func (b *backup) record(o scenario.Order) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.orders = append(b.orders, o)
}

// during has the copy begin with a fault. A copy that the fault has broken is run again, as an operator would.
func (b *backup) during(strike func()) func() {
	t, random := b.t, rand.New(rand.NewPCG(*seed+4, 0))
	// One hold is sure to be unpaid in the backup, and paid afterwards.
	var patient scenario.Order
	for try := 0; patient.Hold.Status != "held"; try++ {
		patient = b.hold(fmt.Sprint("patient-", try), random)
		told, _ := b.crowd.send(random, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
			return api.Extend(ctx, patient.Hold.ID, time.Now().Add(time.Hour))
		})
		if patient.Hold.Status = told.told.Status; told.code != "" {
			require.Equal(t, "hold_expired", told.code)
			b.record(patient)
		}
	}
	return func() {
		copying := startCopy(t, b.log, b.folder)
		strike()
		for try := 1; copying.Wait() != 0; try++ {
			require.Less(t, try, 4, "the copy fails without a fault: %s", copying.Output())
			t.Logf("the copy is run again, after: %s", copying.Output())
			copying = startCopy(t, b.log, b.folder)
		}
		b.copied.Store(true)
		b.pay(&patient, random)
		require.True(t, patient.Paid)
		b.record(patient)
		startNow(t, b.nodes[0].api, b.draw)
	}
}

func startCopy(t *testing.T, from, to string) *rig.Process {
	return rig.Start(t, rig.Command(t, "copy", "--from", from, "--to", to))
}

func startNow(t *testing.T, api *client.Client, d *scenario.Draw) {
	now := scenario.StartAt(time.Now()) // A retry must not move the start of a sale that has been drawn meanwhile.
	_, err := scenario.Insist(t, func() (client.Sale, error) { return api.ChangeTerms(t.Context(), d.ID, now) })
	require.NoError(t, err)
}

// closeShop ends the shop's records, once they have orders that the backup lacks.
func (b *backup) closeShop() {
	await(b.t, "orders after the backup", func() bool { return b.paidAfter.Load() >= 3 })
	b.stopping.Store(true)
	b.buyers.Wait()
}
