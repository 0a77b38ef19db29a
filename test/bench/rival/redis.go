package rival

import (
	"context"
	"errors"
	"hash/crc32"
	"net"
	"os/exec"
	"strconv"
	"testing"

	"github.com/redis/rueidis"
	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

// startRedis runs a server that syncs before it answers, and returns a client that pipelines concurrent commands.
func startRedis(t testing.TB) (client rueidis.Client) {
	rig.Slow(t)
	if _, err := exec.LookPath("redis-server"); err != nil {
		rig.Missing(t, "redis-server")
	}
	address := rig.FreeAddress(t)
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	// Snapshots and rewrites are off: they would only take time from a run this short.
	rig.Start(t, exec.CommandContext(t.Context(), "redis-server", "--bind", host, "--port", port, "--dir", t.TempDir(),
		"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-percentage", "0"))
	rig.Await(t, "Redis", func() (err error) {
		// One connection gathers the most commands under each sync. A read that was retried would outlast Redis, and never end.
		client, err = rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{address}, DisableCache: true, PipelineMultiplex: -1, DisableRetry: true})
		return err
	})
	t.Cleanup(client.Close)
	return client
}

var unlockScript = rueidis.NewLuaScript(`if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0`)

type redisLock struct {
	client   rueidis.Client
	segments uint32
}

// RedisTryLock keeps the stock in segments, each behind a lock. A buyer who finds theirs locked is told to try again.
func RedisTryLock(t testing.TB, stock int64, segments int) Design {
	client := startRedis(t)
	for segment := range segments {
		share := strconv.FormatInt(stock/int64(segments), 10)
		require.NoError(t, client.Do(t.Context(), client.B().Set().Key("stock:"+strconv.Itoa(segment)).Value(share).Build()).Error())
	}
	return redisLock{client, uint32(segments)}
}

func (r redisLock) Orders(ctx context.Context) (int64, error) {
	return r.client.Do(ctx, r.client.B().Xlen().Key("orders").Build()).AsInt64()
}

func (r redisLock) Sell(ctx context.Context, _ string, purchases []Purchase) ([]Verdict, error) {
	return oneByOne(ctx, purchases, r.sell)
}

func (r redisLock) sell(ctx context.Context, p Purchase) (_ Verdict, err error) {
	c, segment := r.client, strconv.Itoa(int(crc32.ChecksumIEEE([]byte(p.User))%r.segments))
	lock, stock := "lock:"+segment, "stock:"+segment
	if err := c.Do(ctx, c.B().Set().Key(lock).Value(p.Key).Nx().ExSeconds(10).Build()).Error(); rueidis.IsRedisNil(err) {
		return Busy, nil
	} else if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, unlockScript.Exec(ctx, c, []string{lock}, []string{p.Key}).Error()) }()

	read := c.DoMulti(ctx, c.B().Get().Key(stock).Build(), c.B().Sismember().Key("buyers").Member(p.User).Build())
	left, stockErr := read[0].AsInt64()
	bought, buyerErr := read[1].AsBool()
	if err := errors.Join(stockErr, buyerErr); err != nil || left == 0 || bought {
		return Refused, err
	}
	for _, result := range c.DoMulti(ctx, c.B().Decr().Key(stock).Build(), c.B().Sadd().Key("buyers").Member(p.User).Build(),
		c.B().Xadd().Key("orders").Id("*").FieldValue().FieldValue("user", p.User).FieldValue("key", p.Key).Build()) {
		err = errors.Join(err, result.Error())
	}
	return Sold, err
}
