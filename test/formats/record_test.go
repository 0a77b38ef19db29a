package formats

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/codec"
	"flashsale/gateway/client"
	"flashsale/internal/domain"
	"flashsale/test/ledger"
	"flashsale/test/rig"
)

// play sells with all that a format can record. It leaves no hold open, so the answers are the same at any date.
func play(t *testing.T, api *client.Client, version int) answers {
	var purchases []purchase
	buy := func(sale string, p client.Purchase) client.Reservation {
		p.IdempotencyKey = fmt.Sprint("key-", len(purchases))
		r, _, err := api.Reserve(t.Context(), sale, p)
		require.NoError(t, err)
		purchases = append(purchases, purchase{p, sale, r.ID})
		return r
	}
	playSales(t, api, buy)
	if version > 1 {
		playPurge(t, api)
		playItems(t, api, buy)
		playWaitingLists(t, api, buy)
		awaitRefusalAndRemoval(t, api)
	}
	if version > 2 {
		playPrices(t, api, buy)
		playLongList(t, api, buy)
	}
	awaitViews(t, api)
	played := observe(t, api)
	played.Purchases = purchases
	return played
}

func awaitViews(t *testing.T, api *client.Client) {
	rig.Await(t, "the views to hold the whole log", func() error {
		log, err := api.Events(t.Context(), client.EventQuery{})
		require.NoError(t, err)
		projections, err := api.Projections(t.Context())
		require.NoError(t, err)
		for _, p := range projections {
			if p.Position != log[len(log)-1].Position.String() {
				return fmt.Errorf("%s is behind", p.Name)
			}
		}
		return nil
	})
}

// TestRecord checks that play uses every type of event.
func TestRecord(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	node := rig.Serve(t, "--data", folder)
	recorded := play(t, connect(t, node), events.FormatVersion)
	types := map[string]bool{}
	for _, line := range recorded.Events {
		e, err := codec.ParseLine(line)
		require.NoError(t, err)
		types[e.Type()] = true
	}
	require.NotContains(t, types, "StreamFenced", "only a shared log has these")
	require.Len(t, types, len(domain.EventTypes)-1, "every other type")
	if !*record {
		return
	}

	stop(t, node)
	target := fixture(events.FormatVersion)
	require.NoError(t, os.Mkdir(target, 0o750))
	text, err := json.MarshalIndent(recorded, "", "\t")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(target, "answers.json"), append(text, '\n'), 0o600))
	for _, name := range []string{"events.db", "views.db"} {
		data, err := os.ReadFile(filepath.Join(folder, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(target, name), data, 0o600))
	}
}

func playSales(t *testing.T, api *client.Client, buy func(string, client.Purchase) client.Reservation) {
	ctx := t.Context()
	must := func(_ client.Reservation, err error) { t.Helper(); require.NoError(t, err) }
	for id, terms := range map[string]client.Terms{
		"open": {Stock: 20, Segments: 3, PerUserLimit: new(int64(0)), Name: "Zoë's “drop”", Metadata: map[string]string{"sku": "A-1"},
			StartsAt: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)},
		"paused": {Stock: 3, HoldSeconds: 1},
	} {
		_, _, err := api.CreateSale(ctx, id, terms)
		require.NoError(t, err)
	}

	buy("open", client.Purchase{UserID: "outright", Quantity: 9, Confirm: true, Reference: "order-1"})
	paid := buy("open", client.Purchase{UserID: "买家", Quantity: 2})
	must(api.Extend(ctx, paid.ID, paid.ExpiresAt.Add(time.Minute)))
	must(api.Confirm(ctx, paid.ID, "payment-2"))
	must(api.Cancel(ctx, buy("open", client.Purchase{UserID: "42"}).ID))
	must(api.Refund(ctx, buy("open", client.Purchase{UserID: "42", Confirm: true}).ID))
	for _, delta := range []int64{5, -7} {
		_, _, err := api.Adjust(ctx, "open", delta, fmt.Sprint(delta))
		require.NoError(t, err)
	}

	late := buy("paused", client.Purchase{UserID: "late"})
	_, err := api.ChangeTerms(ctx, "paused", client.Patch{Paused: new(true)})
	require.NoError(t, err)
	_, _, err = api.Reserve(ctx, "paused", client.Purchase{UserID: "refused"})
	require.Equal(t, "paused", client.Code(err))
	awaitExpiry(t, api, late.ID)
}

func awaitRefusalAndRemoval(t *testing.T, api *client.Client) {
	ctx := t.Context()
	rig.Await(t, "the refusal to be logged, and the purge to leave its holes", func() error {
		demand, err := api.Demand(ctx, "paused")
		require.NoError(t, err)
		metrics, err := api.Metrics(ctx)
		if demand.Refusals["paused"] == 0 || !strings.Contains(metrics, "\nflashsale_purges_pending 0\n") {
			return fmt.Errorf("one has not: %w", err)
		}
		return nil
	})
}

func playPurge(t *testing.T, api *client.Client) {
	_, _, err := api.CreateSale(t.Context(), "purged", client.Terms{Stock: 4, Segments: 2})
	require.NoError(t, err)
	_, _, err = api.Reserve(t.Context(), "purged", client.Purchase{UserID: "forgotten", Confirm: true})
	require.NoError(t, err)
	_, err = api.End(t.Context(), "purged")
	require.NoError(t, err)
	require.NoError(t, api.Purge(t.Context(), "purged"))
}

func playItems(t *testing.T, api *client.Client, buy func(string, client.Purchase) client.Reservation) {
	ctx := t.Context()
	must := func(_ client.Reservation, err error) { t.Helper(); require.NoError(t, err) }
	change := func(patch client.Patch) {
		_, err := api.ChangeTerms(ctx, "sizes", patch)
		require.NoError(t, err)
	}
	start := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	_, _, err := api.CreateSale(ctx, "sizes", client.Terms{
		Segments: 3, PerUserLimit: new(int64(8)), HoldSeconds: 1, MaxHoldSeconds: 900, EarlyStartsAt: start, StartsAt: start.AddDate(200, 0, 0),
		Items: []client.Item{
			{ID: "US 9.5", Stock: 4, Name: "Nine and a half", Metadata: map[string]string{"sku": "S-95"}}, {ID: "42", Stock: 1}, {ID: "袜子", Stock: 9},
		},
		Limits: []client.Limit{{Items: []string{"US 9.5", "42"}, PerUser: 3}},
	})
	require.NoError(t, err)
	retaken := buy("sizes", client.Purchase{UserID: "member", Item: "US 9.5", Early: true, Metadata: map[string]string{"tier": "gold"}})
	lost := buy("sizes", client.Purchase{UserID: "unlucky", Item: "42", Early: true})
	change(client.Patch{HoldSeconds: new(int64(300)), StartsAt: &client.Moment{At: start.Add(time.Hour)}, Items: []client.ItemPatch{{ID: "cap"}}})
	_, _, err = api.AdjustItem(ctx, "sizes", "cap", 2, "caps")
	require.NoError(t, err)
	awaitExpiry(t, api, retaken.ID)
	awaitExpiry(t, api, lost.ID)

	cart := buy("sizes", client.Purchase{UserID: "family", Lines: []client.Line{{Item: "袜子", Quantity: 5}, {Item: "US 9.5", Quantity: 2}}})
	must(api.Change(ctx, cart.ID, client.Change{Lines: []client.Line{{Item: "袜子", Quantity: 4}, {Item: "42"}, {Item: "cap", Quantity: 2}}}))
	must(api.Confirm(ctx, cart.ID, "payment-3"))
	must(api.RefundUnits(ctx, cart.ID, client.Refund{Lines: []client.Line{{Item: "袜子"}}, IdempotencyKey: "returned"}))
	must(api.RefundUnits(ctx, cart.ID, client.Refund{Lines: []client.Line{{Item: "cap"}}, Restock: new(false), IdempotencyKey: "damaged"}))
	must(api.RefundUnits(ctx, buy("sizes", client.Purchase{UserID: "42", Item: "袜子", Confirm: true}).ID, client.Refund{Restock: new(false)}))
	must(api.Retake(ctx, retaken.ID, "payment-4"))
	_, err = api.Retake(ctx, lost.ID, "payment-5")
	require.Equal(t, "hold_expired", client.Code(err))
}

// playWaitingLists leaves entries that were served, that left, that went unserved, and that still wait.
func playWaitingLists(t *testing.T, api *client.Client, buy func(string, client.Purchase) client.Reservation) {
	ctx := t.Context()
	must := func(_ client.Reservation, err error) { t.Helper(); require.NoError(t, err) }
	awaitStock := func(sale string, sold, waiting int64) {
		rig.Await(t, "the waiting list of "+sale, func() error {
			if stock, err := api.Stock(ctx, sale); stock.Sold != sold || stock.Waiting != waiting {
				return fmt.Errorf("%d are sold and %d wait: %w", stock.Sold, stock.Waiting, err)
			}
			return nil
		})
	}
	opens := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	for id, terms := range map[string]client.Terms{
		"draw":  {Segments: 3, Items: []client.Item{{ID: "9", Stock: 2}, {ID: "10", Stock: 1}}, DrawOpensAt: opens, StartsAt: opens.AddDate(200, 0, 0)},
		"queue": {Segments: 2, Stock: 2, PerUserLimit: new(int64(2)), WaitingList: true, LineHoldSeconds: 900},
	} {
		_, _, err := api.CreateSale(ctx, id, terms)
		require.NoError(t, err)
	}

	for i, size := range []string{"9", "9", "9", "9", "10", "10"} {
		buy("draw", client.Purchase{UserID: fmt.Sprint("抽签-", i), Item: size, Wait: true, Confirm: true, Metadata: map[string]string{"channel": "app"}})
	}
	must(api.Cancel(ctx, buy("draw", client.Purchase{UserID: "leaver", Item: "9", Wait: true}).ID))
	_, err := api.ChangeTerms(ctx, "draw", client.Patch{StartsAt: &client.Moment{At: time.Now()}})
	require.NoError(t, err)
	awaitStock("draw", 3, 3)
	buy("draw", client.Purchase{UserID: "after the draw", Item: "9", Wait: true})

	first := buy("queue", client.Purchase{UserID: "first", Quantity: 2})
	next := buy("queue", client.Purchase{UserID: "next", Quantity: 2, Wait: true})
	buy("queue", client.Purchase{UserID: "last", Wait: true})
	awaitStock("queue", 0, 2)
	must(api.Cancel(ctx, first.ID))
	awaitStock("queue", 0, 1)
	must(api.Confirm(ctx, next.ID, "payment-6"))
	_, err = api.End(ctx, "queue")
	require.NoError(t, err)
	awaitStock("queue", 2, 0)
}

// playPrices leaves a charge in each status, and an order whose price has changed since.
func playLongList(t *testing.T, api *client.Client, buy func(string, client.Purchase) client.Reservation) {
	terms := client.Terms{Segments: 1}
	for n := range 260 {
		terms.Items = append(terms.Items, client.Item{ID: fmt.Sprint(n), Stock: 1})
	}
	_, _, err := api.CreateSale(t.Context(), "long", terms)
	require.NoError(t, err)
	buy("long", client.Purchase{UserID: "last", Item: "259", Confirm: true})
}

func playPrices(t *testing.T, api *client.Client, buy func(string, client.Purchase) client.Reservation) {
	ctx := t.Context()
	must := func(_ client.Reservation, err error) { t.Helper(); require.NoError(t, err) }
	_, _, err := api.CreateSale(ctx, "priced", client.Terms{
		Segments: 2, PerUserLimit: new(int64(5)), Currency: "EUR", Price: new(int64(1000)),
		Items: []client.Item{{ID: "cap", Stock: 9}, {ID: "coat", Stock: 9, Price: new(int64(9000))}},
	})
	require.NoError(t, err)
	notices := func(reference string, subtotal int64) []ledger.Notice {
		return ledger.Bill{Reference: reference, Goods: ledger.Goods{Subtotal: subtotal}, Shipping: 499}.Notices()
	}
	const paid, part, whole = 0, 1, 2

	order := buy("priced", client.Purchase{UserID: "twice", Reference: "order-7", Lines: []client.Line{{Item: "cap", Quantity: 2}, {Item: "coat"}}})
	_, err = api.ChangeTerms(ctx, "priced", client.Patch{Price: new(int64(1200))})
	require.NoError(t, err)
	_, err = api.ReportPayment(ctx, notices("charge-short", 1000)[paid].Payment(order.ID))
	require.Equal(t, "payment_mismatch", client.Code(err))
	must(api.ReportPayment(ctx, notices("charge-returned", 11_000)[whole].Payment(order.ID)))
	must(api.ReportPayment(ctx, notices("charge-kept", 11_000)[paid].Payment(order.ID)))
	must(api.ReportPayment(ctx, notices("charge-kept", 11_000)[part].Payment(order.ID)))
	must(api.RefundUnits(ctx, order.ID, client.Refund{Lines: []client.Line{{Item: "cap"}}, IdempotencyKey: "returned"}))

	failed := buy("priced", client.Purchase{UserID: "second try", Item: "cap"})
	must(api.ReportPayment(ctx, client.Payment{ReservationID: failed.ID, Outcome: "failed"}))
	late := notices("charge-late", 1200)[paid].Payment(failed.ID)
	late.Retake = true
	must(api.ReportPayment(ctx, late))
	must(api.ReportPayment(ctx, notices("charge-late", 1200)[whole].Payment(failed.ID)))
}

func awaitExpiry(t *testing.T, api *client.Client, id string) {
	rig.Await(t, "the hold to expire", func() error {
		if r, err := api.Reservation(t.Context(), id); r.Status != "expired" {
			return fmt.Errorf("it is %s: %w", r.Status, err)
		}
		return nil
	})
}
