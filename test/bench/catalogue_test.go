package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/gateway/client"
	"flashsale/internal/domain"
)

const (
	elapsed      figure = "ms"
	allocated    figure = "MB allocated"
	residentGain figure = "MB more resident"
)

// ballastMB is what a node allocates as it starts, and never touches.
const ballastMB = float64(128<<20) / million

// catalogueOf has 5 to 50 units of each item, with names and prices as a shop would give them.
func catalogueOf(items int) client.Terms {
	terms, random := client.Terms{Currency: "USD"}, rand.New(rand.NewPCG(1, 1))
	for n := range items {
		terms.Items = append(terms.Items, client.Item{
			ID: itemID(n), Stock: 5 + random.Int64N(46), Name: fmt.Sprint("Organic cotton shirt, style ", n), Price: new(500 + random.Int64N(9500)),
		})
	}
	return terms
}

// unevenDemand asks for every unit, and for half as many again, of which the nth item has a share of 1/n.
func unevenDemand(items []client.Item) (demand []int64, units int64) {
	var shares float64
	for n, item := range items {
		units, shares = units+item.Stock, shares+1/float64(n+1)
	}
	for n, item := range items {
		demand = append(demand, item.Stock+int64(float64(units)/2/shares/float64(n+1)))
	}
	return demand, units
}

// The catalogue's rates are until it has sold out. A third of its buyers are refused meanwhile, and count only as answers.
func BenchmarkCatalogueSellsOut(b *testing.B) {
	terms, c := catalogueOf(2000), crowd{seconds: lasting(5)}
	drop := c
	demand, units := unevenDemand(terms.Items)
	drop.demand = demand
	catalogue := entrant{"2,000 scarce items", func(b *testing.B) figures {
		s := embedded(b)
		f := s.sell(b, drop, terms)
		var asked int64
		for _, times := range demand {
			asked += times
		}
		rate := s.rateUntilSoldOut(b, units)
		return figures{soldRate: rate, answerRate: rate * float64(asked) / float64(units), busyShare: 100 * float64(s.checkRefusals(b)) / float64(asked), p99: f[p99]}
	}}
	plain := ours("a plain sale", embeddedStores, c, 0)
	r := race(b, plain, catalogue)
	r.ratio(soldRate, catalogue.name, plain.name, "0.5 or more")
	r.ratio(answerRate, catalogue.name, plain.name, "none")
	fmt.Printf("%s: %.3f (target: under 0.1)\n", busyShare, r.median(catalogue.name, busyShare))
}

// rateUntilSoldOut leaves out the last thousandth, since a request that wrk drops comes again only after all the others.
func (s *stack) rateUntilSoldOut(b *testing.B, units int64) float64 {
	sales, err := s.api.Events(b.Context(), client.EventQuery{SaleID: "s0", Types: "StockReserved"})
	require.NoError(b, err)
	most := int(units - units/1000)
	require.GreaterOrEqual(b, len(sales), most, "the catalogue has not sold out")
	slices.SortFunc(sales, func(x, y events.Recorded) int { return x.Time.Compare(y.Time) })
	return float64(most) / sales[most-1].Time.Sub(sales[0].Time).Seconds()
}

// catalogueJob is done on a node that has a catalogue with one purchase for each item, unless it creates that itself.
type catalogueJob struct {
	name string
	run  func(b *testing.B, s *stack, items int) figures
}

var catalogueJobs = []catalogueJob{
	{"creating", func(b *testing.B, s *stack, items int) figures {
		terms := catalogueOf(items)
		before := s.nodes[0].PeakResident(b)
		f := s.cost(b, func() {
			s.create(b, "s0", terms)
			s.readStock(b, "?item="+itemID(items-1))
		})
		f[residentGain] = float64(s.nodes[0].PeakResident(b)-before) / million
		return f
	}},
	{"restarting", func(b *testing.B, s *stack, items int) figures {
		s.openCatalogue(b, items)
		s.nodes[0].Kill()
		began := time.Now()
		s.nodes[0].Restart(b)
		s.buyInEverySegment(b)
		s.readStock(b, "?item="+itemID(0))
		return figures{elapsed: time.Since(began).Seconds() * 1000, allocated: s.allocatedMB(b) - ballastMB}
	}},
	{"the audit", func(b *testing.B, s *stack, items int) figures {
		s.openCatalogue(b, items)
		return s.cost(b, func() { s.audit(b) })
	}},
	{"the stock of all items", func(b *testing.B, s *stack, items int) figures { return s.costOfStock(b, items, "") }},
	{"the stock of one item", func(b *testing.B, s *stack, items int) figures { return s.costOfStock(b, items, "?item="+itemID(0)) }},
}

func BenchmarkCatalogueGrowth(b *testing.B) {
	var entrants []entrant
	for _, job := range catalogueJobs {
		for _, items := range []int{domain.MaxItems / 10, domain.MaxItems} {
			entrants = append(entrants, entrant{fmt.Sprintf("%s, %d items", job.name, items), func(b *testing.B) figures { return job.run(b, embedded(b), items) }})
		}
	}
	r := race(b, entrants...)
	for pair := range slices.Chunk(entrants, 2) {
		r.ratio(elapsed, pair[1].name, pair[0].name, "about 10 or less")
		r.ratio(allocated, pair[1].name, pair[0].name, "about 10 or less")
	}
	creating := entrants[1].name
	fmt.Printf("%s: %.0f ms (target: under 2000) and %.1f %s (target: 50 or less)\n", creating, r.median(creating, elapsed), r.median(creating, residentGain), residentGain)
}

func BenchmarkCataloguePause(b *testing.B) {
	logged := func(items int) (size int) {
		s := embedded(b)
		s.create(b, "s0", termsWith(items))
		_, err := s.api.Pause(b.Context(), "s0")
		require.NoError(b, err)
		all, err := s.api.Events(b.Context(), client.EventQuery{SaleID: "s0"})
		require.NoError(b, err)
		for _, e := range all {
			if name := e.Type(); name != "SaleCreated" && name != "ItemsListed" {
				size += e.Payload.SizeVT()
			}
		}
		return size
	}
	fmt.Printf("\nA pause logs %d bytes with %d items, and %d with one (target: no more)\n",
		logged(domain.MaxItems), domain.MaxItems, logged(1))
}

// openCatalogue sells one unit of each item, and has plenty of the first.
func (s *stack) openCatalogue(b *testing.B, items int) {
	terms := catalogueOf(items)
	terms.Items[0].Stock = million
	s.create(b, "s0", terms)
	s.inBatches(b, "s0", int64(items), "held", func(body []byte, n int64) []byte {
		return fmt.Appendf(body, `"user_id":"buyer-%d","item":%q`, n, itemID(int(n)))
	})
	s.awaitOrders(b)
	s.position(b)
}

func (s *stack) buyInEverySegment(b *testing.B) {
	var purchases []client.Purchase
	for _, user := range buyerForEachSegment() {
		purchases = append(purchases, client.Purchase{UserID: user, Item: itemID(0)})
	}
	results, err := s.api.ReserveBatch(b.Context(), "s0", purchases)
	require.NoError(b, err)
	for _, result := range results {
		require.Equal(b, http.StatusCreated, result.Status)
	}
}

// costOfStock is that of 20 reads. Each follows purchases, so that the answer is built anew.
func (s *stack) costOfStock(b *testing.B, items int, query string) figures {
	s.openCatalogue(b, items)
	var reading time.Duration
	f := s.cost(b, func() {
		for range 20 {
			s.buyInEverySegment(b)
			began := time.Now()
			s.readStock(b, query)
			reading += time.Since(began)
		}
	})
	f[elapsed] = reading.Seconds() * 1000
	return f
}

func (s *stack) readStock(b *testing.B, query string) {
	response, err := s.api.Open(b.Context(), client.Request{Method: http.MethodGet, Path: "/v1/sales/s0/stock" + query})
	require.NoError(b, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(b, err)
}

// cost counts all that the node allocates meanwhile, which bounds the memory that the work needs.
func (s *stack) cost(b *testing.B, work func()) figures {
	before := s.allocatedMB(b)
	began := time.Now()
	work()
	return figures{elapsed: time.Since(began).Seconds() * 1000, allocated: s.allocatedMB(b) - before}
}

var allocatedMetric = regexp.MustCompile(`(?m)^go_memstats_alloc_bytes_total (\S+)$`)

func (s *stack) allocatedMB(b *testing.B) float64 {
	metrics, err := s.api.Metrics(b.Context())
	require.NoError(b, err)
	match := allocatedMetric.FindStringSubmatch(metrics)
	require.NotNil(b, match)
	size, err := strconv.ParseFloat(match[1], 64)
	require.NoError(b, err)
	return size / million
}
