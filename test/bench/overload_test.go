package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"flashsale/gateway/client"
)

const (
	offeredRate figure = "offered/s"
	busyMedian  figure = "busy, median ms"
	confirmWait figure = "confirm, median ms"
	resident    figure = "most MiB resident"
)

const floodBatch = 1000

// flood sends one batch again and again, without keys, so that making the load takes little from the node.
type flood struct {
	gateway fasthttp.Client
	url     string
	body    []byte

	offered, sold atomic.Int64
	mu            sync.Mutex
	busy          []time.Duration
}

func newFlood(url string) *flood {
	var purchases []string
	for i := range floodBatch {
		purchases = append(purchases, fmt.Sprintf(`{"user_id":"%016x"}`, i))
	}
	return &flood{
		gateway: fasthttp.Client{MaxConnsPerHost: 4000, MaxIdemponentCallAttempts: 1},
		url:     url + "/v1/sales/s0/reservations/batch",
		body:    []byte(`{"purchases":[` + strings.Join(purchases, ",") + `]}`),
	}
}

func (f *flood) send(b *testing.B) {
	request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(request)
	defer fasthttp.ReleaseResponse(response)
	request.Header.SetMethod(http.MethodPost)
	request.SetRequestURI(f.url)
	request.SetBodyRaw(f.body)
	f.offered.Add(floodBatch)
	began := time.Now()
	assert.NoError(b, f.gateway.Do(request, response))
	f.sold.Add(int64(bytes.Count(response.Body(), []byte(`"status":201`))))
	if response.StatusCode() == http.StatusServiceUnavailable {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.busy = append(f.busy, time.Since(began))
	}
}

// run offers that many purchases a second whatever the answers. At 0, each of 16 connections waits for its answer.
func (f *flood) run(b *testing.B, rate float64, span time.Duration) {
	var senders sync.WaitGroup
	began := time.Now()
	for i := 0; rate == 0 && i < 16; i++ {
		senders.Go(func() {
			for time.Since(began) < span {
				f.send(b)
			}
		})
	}
	for sent := 0.0; rate > 0 && time.Since(began) < span; time.Sleep(time.Millisecond) {
		for ; sent < rate*time.Since(began).Seconds(); sent += floodBatch {
			senders.Go(func() { f.send(b) })
		}
	}
	senders.Wait()
	f.gateway.CloseIdleConnections()
}

func medianMillis(waits []time.Duration) float64 {
	if len(waits) == 0 {
		return 0
	}
	slices.Sort(waits)
	return waits[len(waits)/2].Seconds() * 1000
}

func BenchmarkOverload(b *testing.B) {
	const span, payers = 5 * time.Second, 40
	var peak float64
	at := func(name string, times float64) entrant {
		return entrant{name, func(b *testing.B) figures {
			s := embedded(b)
			s.create(b, "s0", client.Terms{Stock: plenty, PerUserLimit: new(int64(0))})
			var confirmations sync.WaitGroup
			waits := make([]time.Duration, payers)
			for i := range payers {
				held, _, err := s.api.Reserve(b.Context(), "s0", client.Purchase{UserID: fmt.Sprint("payer-", i)})
				require.NoError(b, err)
				confirmations.Go(func() {
					time.Sleep(span / payers * time.Duration(i+1))
					began := time.Now()
					_, err := s.api.Confirm(b.Context(), held.ID, "")
					assert.NoError(b, err)
					waits[i] = time.Since(began)
				})
			}
			f, began := newFlood(s.nodes[0].URL), time.Now()
			f.run(b, times*peak, span)
			elapsed := time.Since(began).Seconds()
			confirmations.Wait()
			measured := figures{
				offeredRate: float64(f.offered.Load()) / elapsed, soldRate: float64(f.sold.Load()) / elapsed,
				busyMedian: medianMillis(f.busy), confirmWait: medianMillis(waits), resident: float64(s.nodes[0].PeakResident(b) >> 20),
			}
			require.Equal(b, f.sold.Load()+payers, s.audit(b).Reservations)
			if times == 0 {
				peak = measured[soldRate]
			}
			return measured
		}}
	}
	batches, flooded := at("batches, at the peak", 0), at("batches, offered five times the peak", 5)
	c := crowd{seconds: int(span.Seconds())}
	singles := ours("single purchases, 1,000 connections", embeddedStores, c, 0)
	c.connections = 5000
	crowded := ours("single purchases, 5,000 connections", embeddedStores, c, 0)
	r := race(b, batches, flooded, singles, crowded)
	r.ratio(soldRate, flooded.name, batches.name, "0.8 or more")
	r.ratio(soldRate, crowded.name, singles.name, "0.8 or more")
}
