package auth

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABuyerGetsTheirRateAndNoMore(t *testing.T) {
	limiter, now := NewLimiter(2), time.Now()
	allow := func(buyer string, after time.Duration) bool {
		allowed, _ := limiter.Allow(buyer, now.Add(after))
		return allowed
	}
	assert.Equal(t, []bool{true, true, false, true}, []bool{allow("ann", 0), allow("ann", 0), allow("ann", 0), allow("bob", 0)})
	_, wait := limiter.Allow("ann", now)
	assert.Equal(t, 500*time.Millisecond, wait)
	assert.Equal(t, []bool{true, false}, []bool{allow("ann", wait), allow("ann", wait)})
}

func TestACrowdNeitherFillsTheLimiterNorFreesAnInsistentBuyer(t *testing.T) {
	limiter, now := NewLimiter(1), time.Now()
	limiter.Allow("insistent", now)
	for i := range 3 * buyersRemembered {
		if allowed, _ := limiter.Allow(strconv.Itoa(i), now); !allowed {
			t.Fatalf("buyer %d was refused at their first request", i)
		}
		if i%1000 == 0 {
			allowed, _ := limiter.Allow("insistent", now)
			require.False(t, allowed)
		}
	}
	assert.LessOrEqual(t, limiter.taken.Len(), 2*buyersRemembered)
}

func TestOnlyNamesOfThisMachineAreLocal(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "127.0.0.2:80", "[::1]", "[::1]:8080", "localhost", "LocalHost.:1", "shop.localhost:3000"} {
		assert.True(t, LocalHost([]byte(host)), host)
	}
	for _, host := range []string{"shop.example", "localhost.example", "127.0.0.1.example:80", "notlocalhost", "0.0.0.0:80", "192.0.2.1", ":80"} {
		assert.False(t, LocalHost([]byte(host)), host)
	}
}
