package gateway

import (
	"sync/atomic"
	"time"

	"flashsale/internal/cache"
)

const (
	// maxHeaderBytes is what nginx lets through by default, the shop's cookies included. Each connection has such a buffer.
	maxHeaderBytes = 32 << 10
	maxBodyBytes   = 1 << 20
	// maxCatalogueBytes is for the bodies that can list every item of a sale.
	maxCatalogueBytes = 8 << 20
	// smallBytes is how much of a body or an answer a connection may hold without asking anyone.
	smallBytes = 4 << 10

	queryTimeout = 15 * time.Second
	auditTimeout = 15 * time.Minute
	checkTimeout = 2 * time.Second
)

// DefaultIdleTimeout outlasts the load balancers that have a fixed one: Google's at 10 minutes, and Cloudflare's at 15.
// Otherwise a balancer could send a request on a connection that the node is just closing, and answer 502.
const DefaultIdleTimeout = 16 * time.Minute

// limits are the bounds that tests make smaller.
type limits struct {
	connections int64
	// loopsFrom is how many must be open for the event loops to take any. A loop has a thread of its own, and passing
	// a lone buyer between threads takes a third longer.
	loopsFrom int64
	// largeBodyBytes is shared by the bodies above smallBytes that are being read or served.
	largeBodyBytes int64
	// batchedPurchases is shared by the batches being decided. It keeps the wait for a processor short.
	batchedPurchases int64
	// These count requests in progress. Each kind has its own bound, so that none crowds out another.
	batches, queries, audits, feeds, liveStreams, itemFiles int64

	// readTimeout covers a whole request; writeTimeout a whole answer, or one write of a stream.
	readTimeout, writeTimeout, idleTimeout time.Duration
	heartbeat                              time.Duration
}

func defaultLimits() limits {
	// A quarter of the process's files is left to the stores and the cluster.
	connections := int64(min(16384, openFileLimit()/4*3))
	return limits{
		connections:      connections,
		loopsFrom:        8,
		largeBodyBytes:   64 << 20,
		batchedPurchases: 64_000,
		batches:          256,
		queries:          256,
		audits:           16,
		feeds:            64,
		liveStreams:      connections / 2,
		itemFiles:        4,
		readTimeout:      15 * time.Second,
		writeTimeout:     30 * time.Second,
		idleTimeout:      DefaultIdleTimeout,
		heartbeat:        5 * time.Second,
	}
}

// quota is an amount that callers share, and never wait for.
type quota struct {
	used atomic.Int64
	most int64
}

func (q *quota) take(amount int64) bool {
	if q.used.Add(amount) > q.most {
		q.give(amount)
		return false
	}
	return true
}

func (q *quota) give(amount int64) {
	q.used.Add(-amount)
}

const salesRemembered = 10_000

// entryOf returns a sale's entry, which starts as zero. The sale must exist, or strangers could displace real ones.
func entryOf[T any](bySale *cache.Cache[string, *T], sale string) *T {
	if entry, found := bySale.Get(sale); found {
		return entry
	}
	return bySale.Update(sale, func(entry *T, found bool) *T {
		if !found {
			entry = new(T)
		}
		return entry
	})
}
