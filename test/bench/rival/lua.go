package rival

import (
	"context"
	"fmt"
	"strconv"
	"testing"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"
)

// OnlyItem is the item of a sale that names none.
const OnlyItem = "stock"

// sellScript takes a buyer and a key for each purchase. Its keys are the sale's stock, its buyers and its orders.
var sellScript = rueidis.NewLuaScript(`
local stock = tonumber(redis.call('HGET', KEYS[1], '` + OnlyItem + `'))
local verdicts, sold = {}, 0
for i = 1, #ARGV, 2 do
  local verdict = 409
  if sold < stock and redis.call('SADD', KEYS[2], ARGV[i]) == 1 then
    redis.call('XADD', KEYS[3], '*', 'user', ARGV[i], 'key', ARGV[i + 1])
    verdict, sold = 201, sold + 1
  end
  verdicts[#verdicts + 1] = verdict
end
if sold > 0 then redis.call('HINCRBY', KEYS[1], '` + OnlyItem + `', -sold) end
return verdicts`)

// sellItemsScript takes a buyer, a key, a number of items and those items for each purchase.
var sellItemsScript = rueidis.NewLuaScript(`
local verdicts, i = {}, 1
while i <= #ARGV do
  local first, last, verdict = i + 3, i + 2 + tonumber(ARGV[i + 2]), 201
  for item = first, last do
    if tonumber(redis.call('HGET', KEYS[1], ARGV[item])) == 0 then verdict = 409 break end
  end
  if verdict == 201 and redis.call('SADD', KEYS[2], ARGV[i]) == 1 then
    for item = first, last do redis.call('HINCRBY', KEYS[1], ARGV[item], '-1') end
    redis.call('XADD', KEYS[3], '*', 'user', ARGV[i], 'key', ARGV[i + 1], 'items', table.concat(ARGV, ',', first, last))
  else
    verdict = 409
  end
  verdicts[#verdicts + 1], i = verdict, last + 1
end
return verdicts`)

// payScript takes a buyer and a reference. Its keys are the sale's buyers and its payments.
var payScript = rueidis.NewLuaScript(`
if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 0 then return 404 end
redis.call('HSETNX', KEYS[2], ARGV[1], ARGV[2])
return 200`)

// Lua is Redis with a script that checks the stock and the buyer and records the order, for any number of purchases.
type Lua struct {
	client rueidis.Client
	sales  map[string]saleKeys
}

// saleKeys has the keys that each script is given.
type saleKeys struct {
	stock, orders, payments string
	toSell, toPay           []string
}

// RedisLua gives each sale the same stock, by item.
func RedisLua(t testing.TB, sales []string, stock map[string]int64) *Lua {
	r := &Lua{client: startRedis(t), sales: map[string]saleKeys{}}
	var stocking rueidis.Commands
	for _, sale := range sales {
		keys, buyers := saleKeys{stock: "stock:" + sale, orders: "orders:" + sale, payments: "payments:" + sale}, "buyers:"+sale
		keys.toSell, keys.toPay = []string{keys.stock, buyers, keys.orders}, []string{buyers, keys.payments}
		r.sales[sale] = keys
		for item, units := range stock {
			stocking = append(stocking, r.client.B().Hincrby().Key(keys.stock).Field(item).Increment(units).Build())
		}
	}
	_, err := r.sum(t.Context(), stocking)
	require.NoError(t, err)
	return r
}

// Sell runs one script for all the purchases.
func (r *Lua) Sell(ctx context.Context, sale string, purchases []Purchase) ([]Verdict, error) {
	keys, known := r.sales[sale]
	if !known {
		return nil, fmt.Errorf("there is no sale %q", sale)
	}
	script, args := sellScript, make([]string, 0, (3+len(purchases[0].Items))*len(purchases))
	for _, p := range purchases {
		if args = append(args, p.User, p.Key); p.Items != nil {
			script, args = sellItemsScript, append(append(args, strconv.Itoa(len(p.Items))), p.Items...)
		}
	}
	statuses, err := script.Exec(ctx, r.client, keys.toSell, args).AsIntSlice()
	verdicts := make([]Verdict, len(statuses))
	for i, status := range statuses {
		verdicts[i] = Verdict(status)
	}
	return verdicts, err
}

func (r *Lua) pay(ctx context.Context, sale, user, reference string) (status int64, err error) {
	return payScript.Exec(ctx, r.client, r.sales[sale].toPay, []string{user, reference}).AsInt64()
}

// stock has the units that each item has left.
func (r *Lua) stock(ctx context.Context, sale string) (map[string]int64, error) {
	return r.client.Do(ctx, r.client.B().Hgetall().Key(r.sales[sale].stock).Build()).AsIntMap()
}

// Orders counts those of every sale.
func (r *Lua) Orders(ctx context.Context) (int64, error) {
	var counts rueidis.Commands
	for _, keys := range r.sales {
		counts = append(counts, r.client.B().Xlen().Key(keys.orders).Build())
	}
	return r.sum(ctx, counts)
}

// Payments counts the orders that are paid for.
func (r *Lua) Payments(ctx context.Context) (int64, error) {
	var counts rueidis.Commands
	for _, keys := range r.sales {
		counts = append(counts, r.client.B().Hlen().Key(keys.payments).Build())
	}
	return r.sum(ctx, counts)
}

// sum runs commands together, and adds up their answers.
func (r *Lua) sum(ctx context.Context, commands rueidis.Commands) (total int64, err error) {
	for _, result := range r.client.DoMulti(ctx, commands...) {
		n, err := result.AsInt64()
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}
