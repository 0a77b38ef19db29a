package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/actors/rules"
	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
)

// holdSeconds is so long that no hold ends while it is being measured.
const holdSeconds = 3600

// stack is flashsale with its default settings, on empty stores.
type stack struct {
	nodes  []*rig.Node
	api    *client.Client
	probes int
	// double is nil on other stores.
	double *esdbdouble.Double
}

func newStack(b *testing.B, nodes ...*rig.Node) *stack {
	s := stackAt(b, nodes[0].URL)
	s.nodes = nodes
	return s
}

func stackAt(b *testing.B, url string) *stack {
	s := &stack{api: client.New(url, "")}
	b.Cleanup(s.api.Close)
	s.create(b, "probe", client.Terms{Stock: plenty, Segments: 1})
	return s
}

func (s *stack) urls() (urls []string) {
	for _, n := range s.nodes {
		urls = append(urls, n.URL)
	}
	return urls
}

func (s *stack) cpuTime(b *testing.B) (sum time.Duration) {
	for _, n := range s.nodes {
		sum += n.CPUTime(b)
	}
	return sum
}

func (s *stack) create(b *testing.B, id string, terms client.Terms) {
	terms.HoldSeconds = holdSeconds
	_, _, err := s.api.CreateSale(b.Context(), id, terms)
	require.NoError(b, err)
}

// forEachSale makes many calls at once, to keep the time between runs short.
func forEachSale(b *testing.B, c crowd, call func(n int, id string) error) {
	var calls errgroup.Group
	calls.SetLimit(32)
	for n, id := range c.saleIDs() {
		calls.Go(func() error { return call(n, id) })
	}
	require.NoError(b, calls.Wait())
}

// open creates the crowd's sales.
func (s *stack) open(b *testing.B, c crowd, terms client.Terms) {
	terms.HoldSeconds = holdSeconds
	forEachSale(b, c, func(_ int, id string) error {
		_, _, err := s.api.CreateSale(b.Context(), id, terms)
		return err
	})
}

// buyerForEachSegment suits a sale with the default number of them.
func buyerForEachSegment() (users [10]string) {
	for found := 0; found < len(users); {
		user := fmt.Sprint(rand.Uint64())
		if home := rules.HomeSegment(user, len(users)); users[home] == "" {
			users[home], found = user, found+1
		}
	}
	return users
}

// warm makes the first purchase in every segment.
func (s *stack) warm(b *testing.B, c crowd) {
	var purchases []client.Purchase
	for _, user := range buyerForEachSegment() {
		purchase := client.Purchase{UserID: user}
		if c.items > 0 {
			purchase.Item = itemID(0)
		}
		purchases = append(purchases, purchase)
	}
	forEachSale(b, c, func(_ int, id string) error {
		_, err := s.api.ReserveBatch(b.Context(), id, purchases)
		return err
	})
	require.EqualValues(b, len(purchases)*max(c.sales, 1), s.taken(b, c).Held)
}

// probe buys from a sale of its own. Projections follow the log in order, so one that shows it has all before it.
func (s *stack) probe(ctx context.Context) (user string, err error) {
	s.probes++
	user = fmt.Sprint("probe-", s.probes)
	_, _, err = s.api.Reserve(ctx, "probe", client.Purchase{UserID: user})
	return user, err
}

// worstStockLag is the longest from a probe's 201 to the answer of the first stock read that shows it.
func (s *stack) worstStockLag(ctx context.Context, stop <-chan struct{}) (worst time.Duration, err error) {
	for {
		select {
		case <-stop:
			return worst, nil
		case <-time.After(200 * time.Millisecond):
		}
		lag, err := s.probeStock(ctx)
		if err != nil {
			return 0, err
		}
		worst = max(worst, lag)
	}
}

// probeStock waits until the stock view has caught up with the log.
func (s *stack) probeStock(ctx context.Context) (lag time.Duration, err error) {
	if _, err := s.probe(ctx); err != nil {
		return 0, err
	}
	for told := time.Now(); time.Since(told) < time.Minute; time.Sleep(5 * time.Millisecond) {
		if stock, err := s.api.Stock(ctx, "probe"); err != nil || stock.Held == int64(s.probes) {
			return time.Since(told), err
		}
	}
	return 0, errors.New("the stock view does not show the probe")
}

func (s *stack) awaitOrders(b *testing.B) {
	user, err := s.probe(b.Context())
	require.NoError(b, err)
	for {
		page, err := s.api.Orders(b.Context(), client.OrderQuery{SaleID: "probe", UserID: user})
		require.NoError(b, err)
		if len(page.Orders) == 1 {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// sell runs a crowd on new sales, times the projections, and audits.
func (s *stack) sell(b *testing.B, c crowd, terms client.Terms) figures {
	s.open(b, c, terms)
	f, t := s.measure(b, c, true)
	if terms.Stock == plenty || terms.Items != nil && c.demand == nil {
		require.Zero(b, t.Refused)
	}
	require.GreaterOrEqual(b, s.audit(b).Reservations, c.sold(t), "more were counted than the log has")
	return f
}

// measure runs a crowd, and checks what it counted against the stock view, which is built from the log. If it settles,
// the CPU counts until the order table is complete, and otherwise until the crowd leaves.
func (s *stack) measure(b *testing.B, c crowd, settles bool) (figures, tally) {
	before := s.taken(b, c)
	if s.double != nil {
		s.double.ChargeCosts() // Any earlier would only slow the set-up.
	}
	var lag time.Duration
	var watcher errgroup.Group
	stop := make(chan struct{})
	if c.connections != 1 { // A lone buyer stays alone.
		watcher.Go(func() (err error) {
			lag, err = s.worstStockLag(b.Context(), stop)
			return err
		})
	}
	cpuBefore := s.cpuTime(b)
	t := c.rush(b, s.urls()...)
	ended := time.Now()
	close(stop)
	require.NoError(b, watcher.Wait())

	f := c.figures(t)
	if f[stockLag] = lag.Seconds() * 1000; settles {
		s.awaitOrders(b)
		tail := time.Since(ended)
		f[ordersLag], f[settledRate] = tail.Seconds(), float64(c.sold(t))/(t.elapsed()+tail).Seconds()
	}
	f[cpuPerSale] = float64((s.cpuTime(b) - cpuBefore).Microseconds()) / float64(c.sold(t)+t.Refused)

	after := s.taken(b, c)
	units := after.Held + after.Sold - before.Held - before.Sold
	c.checkStored(b, t, units/int64(max(c.lines, 1)), int64(max(c.largest, 1)))
	if c.pays {
		require.GreaterOrEqual(b, after.Sold, c.sold(t), "more were counted than are paid for")
	}
	return f, t
}

// taken adds up the stock of the crowd's sales, once the view has caught up.
func (s *stack) taken(b *testing.B, c crowd) (sum client.Stock) {
	_, err := s.probeStock(b.Context())
	require.NoError(b, err)
	stocks := make([]client.Stock, max(c.sales, 1))
	forEachSale(b, c, func(n int, id string) (err error) {
		stocks[n], err = s.api.Stock(b.Context(), id)
		return err
	})
	for _, stock := range stocks {
		sum.Total, sum.Held, sum.Sold = sum.Total+stock.Total, sum.Held+stock.Held, sum.Sold+stock.Sold
	}
	return sum
}

// checkSoldOut requires that every unit has gone, and that the refusals said so: busy would be a cheaper answer.
func (s *stack) checkSoldOut(b *testing.B, c crowd, t tally) {
	stock := s.taken(b, c)
	require.Equal(b, stock.Total, stock.Held)
	var soldOut int64
	for _, id := range c.saleIDs() {
		activity, err := s.api.Activity(b.Context(), id)
		require.NoError(b, err)
		soldOut += activity.Refused["sold_out"]
	}
	require.GreaterOrEqual(b, soldOut, t.Refused)
}

// audit checks only s0, since each audit reads the whole log.
func (s *stack) audit(b *testing.B) client.Audit {
	report, err := s.api.Audit(b.Context(), "s0")
	require.NoError(b, err)
	require.True(b, report.OK, report.Findings)
	return report
}

func (s *stack) position(b *testing.B) (position string) {
	rig.Await(b, "the projections to agree", func() error {
		projections, err := s.api.Projections(b.Context())
		require.NoError(b, err)
		if position = projections[0].Position; position != projections[1].Position || projections[0].LagSeconds > 0 {
			return errors.New("one is behind")
		}
		return nil
	})
	return position
}
