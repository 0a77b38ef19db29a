package load

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-faster/jx"
	"github.com/valyala/fasthttp"

	"flashsale/gateway/client"
	"flashsale/internal/wait"
)

const (
	attemptTimeout = 10 * time.Second
	firstPause     = 20 * time.Millisecond
	longestPause   = time.Second
)

// connection sends one request at a time, and reuses all its buffers.
type connection struct {
	*Crowd
	host     *fasthttp.HostClient
	request  fasthttp.Request
	response fasthttp.Response
	reader   resultReader
	text     []byte
	// waiting are the numbers of the buyers who have no final answer yet.
	waiting []int64
	answers []answer
}

func newConnection(crowd *Crowd, to target) *connection {
	c := &connection{Crowd: crowd, host: to.host, reader: resultReader{decoder: new(jx.Decoder), entries: crowd.plan.Wait}}
	c.request.SetRequestURI(to.url)
	c.request.Header.SetMethod(http.MethodPost)
	c.request.Header.SetContentType("application/json")
	if crowd.plan.Key != "" {
		c.request.Header.Set("Authorization", "Bearer "+crowd.plan.Key)
	}
	return c
}

// buy gets a final answer for each of count buyers, asking again with the same keys for those who have none.
func (c *connection) buy(ctx context.Context, first, count int64, due time.Time) error {
	c.waiting = c.waiting[:0]
	for buyer := range count {
		c.waiting = append(c.waiting, first+buyer)
	}
	defer func() { c.tally.unanswered.Add(int64(len(c.waiting))) }()
	began := time.Now()
	for pauses := wait.Jittered(firstPause, longestPause); ; {
		err := c.attempt(due)
		if !client.Transient(err) {
			return err
		}
		if time.Since(began) >= c.plan.Patience {
			return fmt.Errorf("gave up after retrying for %s: %w", c.plan.Patience, err)
		}
		if !wait.For(ctx, pauses.NextBackOff()) {
			return ctx.Err()
		}
		c.tally.retries.Add(1)
	}
}

// attempt returns nil once nobody is waiting.
func (c *connection) attempt(due time.Time) error {
	c.compose()
	if err := c.host.DoTimeout(&c.request, &c.response, min(attemptTimeout, c.plan.Patience)); err != nil {
		return err
	}
	answered := time.Now()
	results, err := c.reader.read(c.response.StatusCode(), c.response.Body(), c.plan.Batch > 1, len(c.waiting))
	if err != nil {
		return err
	}
	still := c.waiting[:0]
	c.answers = c.answers[:0]
	for i, result := range results {
		if result.final() {
			c.answers = append(c.answers, answer{c.waiting[i], result})
			continue
		}
		still = append(still, c.waiting[i])
		if err == nil || client.Transient(err) {
			err = result.problem()
		}
	}
	c.waiting = still
	c.tally.record(c.answers, due, answered)
	return err
}

func (c *connection) compose() {
	if c.plan.Batch == 1 {
		c.text = c.appendKey(c.text[:0], c.waiting[0])
		c.request.Header.SetBytesV("Idempotency-Key", c.text)
		c.text = append(c.appendPurchase(c.text[:0], c.waiting[0]), '}')
	} else {
		c.text = append(c.text[:0], `{"purchases":[`...)
		for _, buyer := range c.waiting {
			c.text = append(c.appendPurchase(c.text, buyer), `,"idempotency_key":"`...)
			c.text = append(c.appendKey(c.text, buyer), `"},`...)
		}
		c.text = append(c.text[:len(c.text)-1], "]}"...)
	}
	c.request.SetBodyRaw(c.text)
}

// appendPurchase leaves the object open. The user id needs no escaping.
func (c *connection) appendPurchase(dst []byte, buyer int64) []byte {
	dst = c.appendUser(append(dst, `{"user_id":"`...), buyer)
	dst = append(append(dst, `",`...), c.wishes[buyer%int64(len(c.wishes))]...)
	if c.plan.Wait {
		dst = append(dst, `,"wait":true`...)
	}
	if c.plan.Weight > 1 {
		dst = strconv.AppendInt(append(dst, `,"weight":`...), int64(c.plan.Weight), 10)
	}
	return strconv.AppendBool(append(dst, `,"confirm":`...), !c.plan.Hold)
}

func (c *connection) appendUser(dst []byte, buyer int64) []byte {
	return strconv.AppendInt(append(append(dst, c.name...), '-'), buyer, 10)
}

func (c *connection) appendKey(dst []byte, buyer int64) []byte {
	return c.appendUser(append(dst, "checkout-"...), buyer)
}
