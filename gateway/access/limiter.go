package access

import (
	"hash/maphash"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// generationSize bounds the limiter's memory: it remembers at least the latest so many buyers, and at most twice that.
const generationSize = 1 << 16

// Limiter gives each buyer a rate of requests, and a second's worth at once. A buyer whom it has forgotten starts
// afresh, so that a large crowd makes it lenient and never unjust.
type Limiter struct {
	rate  rate.Limit
	burst int
	seed  maphash.Seed

	mutex         sync.Mutex
	recent, older map[uint64]*rate.Limiter
}

// NewLimiter takes a rate in requests a second, which must be positive.
func NewLimiter(perSecond float64) *Limiter {
	return &Limiter{
		rate:   rate.Limit(perSecond),
		burst:  int(math.Ceil(min(perSecond, math.MaxInt32))),
		seed:   maphash.MakeSeed(),
		recent: map[uint64]*rate.Limiter{},
	}
}

// Allow counts a request, or says how long the buyer must wait. A refused request costs the buyer nothing.
func (l *Limiter) Allow(userID string, now time.Time) (allowed bool, wait time.Duration) {
	bucket := l.bucket(maphash.String(l.seed, userID))
	if bucket.AllowN(now, 1) {
		return true, 0
	}
	return false, time.Duration((1 - bucket.TokensAt(now)) / float64(l.rate) * float64(time.Second))
}

func (l *Limiter) bucket(buyer uint64) *rate.Limiter {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if bucket, ok := l.recent[buyer]; ok {
		return bucket
	}
	bucket, ok := l.older[buyer]
	if !ok {
		bucket = rate.NewLimiter(l.rate, l.burst)
	}
	if len(l.recent) == generationSize {
		l.recent, l.older = map[uint64]*rate.Limiter{}, l.recent
	}
	l.recent[buyer] = bucket
	return bucket
}
