//go:build linux

package powercut

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/cmd/flashsale/node"
	"flashsale/gateway/client"
	"flashsale/test/ledger"
	"flashsale/test/rig"
)

// shop is a node in this process, and what it has acknowledged.
type shop struct {
	t      *testing.T
	folder string
	record *record
	node   *node.Node
	api    *client.Client
	// recovered are the logs that cuts have left, by the digest of their folders.
	recovered map[string]feed

	mu   sync.Mutex
	told []promise
}

// promise must hold after any cut from some length of the record on.
type promise struct {
	from  int
	check func(feed) error
}

// feed is a recovered log.
type feed struct {
	// states are each reservation's, in order.
	states map[string][]ledger.Order
	// types are the kinds of event that each sale has.
	types map[[2]string]bool
	// charges are each reservation's, as they stand.
	charges map[string][]ledger.Charge
}

func openShop(t *testing.T) *shop {
	s := &shop{t: t, recovered: map[string]feed{}}
	s.folder, s.record = recordFolder(t)
	s.start()
	t.Cleanup(s.stop)
	return s
}

func (s *shop) start() { s.startWith(node.Config{}) }

func (s *shop) startWith(config node.Config) {
	var err error
	config.Listen, config.Data, config.Logger = "127.0.0.1:0", s.folder, slog.New(slog.DiscardHandler)
	s.node, err = node.Start(s.t.Context(), config)
	require.NoError(s.t, err)
	s.api = client.New(s.node.URL(), "")
}

func (s *shop) stop() {
	if s.node != nil {
		s.api.Close()
		require.NoError(s.t, s.node.Close())
		s.node = nil
	}
}

func (s *shop) promise(check func(feed) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.told = append(s.told, promise{s.record.length(), check})
}

func (s *shop) promiseEvent(sale, eventType string) {
	s.promise(func(f feed) error {
		if !f.types[[2]string{sale, eventType}] && !f.types[[2]string{sale, "SalePurged"}] {
			return fmt.Errorf("lost: the %s of %s", eventType, sale)
		}
		return nil
	})
}

func (s *shop) tell(r client.Reservation, err error) {
	assert.NoError(s.t, err)
	s.promise(func(f feed) error {
		if !slices.ContainsFunc(f.states[r.ID], ledger.OrderOf(r).Equal) && !f.types[[2]string{r.SaleID, "SalePurged"}] {
			return fmt.Errorf("lost: %s was told %v, and the log has %v", r.ID, ledger.OrderOf(r), f.states[r.ID])
		}
		return nil
	})
}

func (s *shop) create(id string) {
	terms := client.Terms{
		Segments: 4, PerUserLimit: new(int64(0)), HoldSeconds: 3600, Currency: "USD",
		Items: []client.Item{{ID: "shoes", Stock: 1e6, Price: new(int64(9000))}, {ID: "socks", Stock: 1e6, Price: new(int64(450))}},
	}
	_, _, err := s.api.CreateSale(s.t.Context(), id, terms)
	require.NoError(s.t, err)
	s.promiseEvent(id, "SaleCreated")
}

// notify passes on a payment notice, which must get some code, or none. The log must keep the verdict on the charge.
func (s *shop) notify(hold client.Reservation, n ledger.Notice, code string) {
	r, err := s.api.ReportPayment(s.t.Context(), n.Payment(hold.ID))
	if assert.Equal(s.t, code, client.Code(err), err); code == "" {
		s.tell(r, err)
	}
	s.promise(func(f feed) error {
		kept := func(c ledger.Charge) bool {
			return c.Reference == n.Reference && c.Amount == n.Amount() && c.Refunded >= n.Refunded && c.Code == code && c.Pays() == (code == "")
		}
		if !slices.ContainsFunc(f.charges[hold.ID], kept) && !f.types[[2]string{hold.SaleID, "SalePurged"}] {
			return fmt.Errorf("lost: %+v was answered %q, and the log has %+v", n, code, f.charges[hold.ID])
		}
		return nil
	})
}

// pay pays for a hold by a notice. With afterwards, the buyer is also charged a second time, and refunded.
func (s *shop) pay(r client.Reservation, afterwards bool) {
	if r.Subtotal == nil {
		return // The purchase has failed the test.
	}
	bill := ledger.Bill{Reference: "first", Goods: ledger.Goods{Units: ledger.CountsIn(r.Lines), Subtotal: *r.Subtotal}}
	notices := bill.Notices()
	s.notify(r, notices[0], "")
	if afterwards {
		bill.Reference = "second"
		s.notify(r, ledger.Notice{Bill: bill}, "reference_mismatch")
		s.notify(r, notices[1], "")
		s.notify(r, notices[2], "")
	}
}

// buy takes a purchase through more or fewer steps, by its number.
func (s *shop) buy(sale string, number int) {
	ctx, user := s.t.Context(), fmt.Sprint("buyer-", number)
	r, _, err := s.api.Reserve(ctx, sale, client.Purchase{
		UserID: user, IdempotencyKey: user, Lines: []client.Line{{Item: "shoes"}, {Item: "socks", Quantity: 2}},
		Metadata: map[string]string{"note": strings.Repeat("so that rows cross sectors ", number%8)},
	})
	switch s.tell(r, err); number % 4 {
	case 1:
		s.pay(r, number%64 == 9)
	case 2:
		s.tell(s.api.Cancel(ctx, r.ID))
	case 3:
		s.tell(s.api.Confirm(ctx, r.ID, ""))
		s.tell(s.api.RefundUnits(ctx, r.ID, client.Refund{Lines: []client.Line{{Item: "socks"}}, IdempotencyKey: user}))
	}
}

func (s *shop) awaitViews(sale string) {
	log, err := ledger.Read(s.t.Context(), s.api, sale)
	require.NoError(s.t, err)
	rig.Await(s.t, "the views", func() error { return log.CompareViews(s.t.Context(), s.api, sale) })
}

func (s *shop) rebuild(name string) {
	require.NoError(s.t, s.api.Rebuild(s.t.Context(), name))
	rig.Await(s.t, "the rebuild to end", func() error {
		all, err := s.api.Projections(s.t.Context())
		if slices.ContainsFunc(all, func(p client.Projection) bool { return p.State == "rebuilding" }) {
			return errors.New("it has not")
		}
		return err
	})
}

// purge returns once the files have been scrubbed.
func (s *shop) purge(sale string) {
	ctx := s.t.Context()
	_, err := s.api.End(ctx, sale)
	require.NoError(s.t, err)
	require.NoError(s.t, s.api.Purge(ctx, sale))
	s.promiseEvent(sale, "SalePurged")
	s.awaitPurge(sale)
}

func (s *shop) awaitPurge(sale string) {
	ctx := s.t.Context()
	rig.Await(s.t, "the purge to end", func() error {
		left, err := s.api.Events(ctx, client.EventQuery{SaleID: sale})
		metrics, _ := s.api.Metrics(ctx)
		rows, _ := s.api.AllOrders(ctx, client.OrderQuery{SaleID: sale})
		if len(left) > 1 || len(rows) > 0 || strings.Count(metrics, "purges_pending 0\n") < 2 {
			return errors.Join(err, errors.New("it has not"))
		}
		return err
	})
}
