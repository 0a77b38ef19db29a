package rival

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/test/rig/pgrig"
)

func post(t *testing.T, url, key, body string) Verdict {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Idempotency-Key", key)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if !assert.NoError(t, err) {
		return 0
	}
	assert.NoError(t, response.Body.Close())
	return Verdict(response.StatusCode)
}

// A rival that did less than the job would make the benchmark meaningless.
func TestEveryGuardedRivalSellsExactlyItsStockOncePerBuyer(t *testing.T) {
	const stock = 20
	server := pgrig.Start(t)
	for name, design := range map[string]Design{
		"row lock":       Postgres(t, server.Database(t), stock, RowLock),
		"version column": Postgres(t, server.Database(t), stock, VersionColumn),
		"one statement":  Postgres(t, server.Database(t), stock, OneStatement),
		"try-lock":       RedisTryLock(t, stock, 2),
		"Lua":            RedisLua(t, []string{"s0"}, map[string]int64{OnlyItem: stock}),
	} {
		t.Run(name, func(t *testing.T) {
			url := Serve(t, design) + "/v1/sales/s0/reservations"
			require.Equal(t, Sold, post(t, url, "first", `{"user_id":"twice"}`))
			require.Equal(t, Refused, post(t, url, "second", `{"user_id":"twice"}`))
			var sold atomic.Int64
			var buyers sync.WaitGroup
			for i := range 60 {
				buyers.Go(func() {
					verdict := Busy
					for verdict == Busy {
						verdict = post(t, url, fmt.Sprint(i), fmt.Sprintf(`{"user_id":"%d"}`, i))
					}
					if verdict == Sold {
						sold.Add(1)
					}
				})
			}
			buyers.Wait()
			orders, err := design.Orders(t.Context())
			require.NoError(t, err)
			require.EqualValues(t, stock, orders)
			require.EqualValues(t, stock-1, sold.Load())
		})
	}
}

func TestTheLuaScriptTakesABatch(t *testing.T) {
	design := RedisLua(t, []string{"s0"}, map[string]int64{OnlyItem: 2})
	body := `{"purchases":[{"user_id":"a"},{"user_id":"a"},{"user_id":"b"},{"user_id":"c"}]}`
	require.EqualValues(t, http.StatusOK, post(t, Serve(t, design)+"/v1/sales/s0/reservations/batch", "", body))
	orders, err := design.Orders(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 2, orders)
}

func TestTheLuaScriptsKeepSalesApartSellCartsWholeAndTakeEachPaymentOnce(t *testing.T) {
	design := RedisLua(t, []string{"s0", "s1"}, map[string]int64{"hat": 1, "boot": 2})
	url := Serve(t, design)
	buy := func(sale, user string) Verdict {
		return post(t, url+"/v1/sales/"+sale+"/reservations", "k", `{"user_id":"`+user+`","lines":[{"item":"boot"},{"item":"hat"}]}`)
	}
	require.Equal(t, []Verdict{Sold, Refused, Sold}, []Verdict{buy("s0", "a"), buy("s0", "b"), buy("s1", "a")})
	stock, err := design.stock(t.Context(), "s0")
	require.NoError(t, err)
	require.Equal(t, map[string]int64{"hat": 0, "boot": 1}, stock)

	pay := func(id string) Verdict { return post(t, url+"/v1/payments", "", `{"reservation_id":"`+id+`"}`) }
	require.Equal(t, []Verdict{http.StatusOK, http.StatusOK, http.StatusNotFound}, []Verdict{pay("s0/a"), pay("s0/a"), pay("s0/b")})
	payments, err := design.Payments(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 1, payments)
}
