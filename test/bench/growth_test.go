package bench

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/gateway/client"
)

const million = 1_000_000

// BenchmarkGrowth takes one sale from a million reservations to ten million, in one round.
func BenchmarkGrowth(b *testing.B) {
	s := embedded(b)
	s.create(b, "s0", client.Terms{Stock: plenty})
	for millions := 1; millions <= 10; millions++ {
		began := time.Now()
		s.sellInBatches(b, million, 0)
		selling := time.Since(began)
		s.awaitOrders(b)
		fmt.Printf("million %2d: %.0f sold/s, %.0f until the order table is complete, at most %d bytes resident for each\n",
			millions, million/selling.Seconds(), million/time.Since(began).Seconds(), s.nodes[0].PeakResident(b)/(millions*million))
		if millions == 1 || millions == 10 {
			fmt.Printf("  every segment sells %.2f s after a restart, with at most %d bytes resident for each\n",
				s.restart(b).Seconds(), s.nodes[0].PeakResident(b)/(millions*million))
			s.awaitOrders(b)
			for _, command := range [][]string{{"rebuild"}, {"events", "--output", os.DevNull}, {"audit", "--sale", "s0"}} {
				began = time.Now()
				output, err := current(b).Command(b, append(command, "--url", s.nodes[0].URL)...).CombinedOutput()
				require.NoError(b, err, "%s", output)
				fmt.Printf("  %s takes %.1f s\n", command[0], time.Since(began).Seconds())
			}
		}
	}
}

// sellInBatches has each buyer take one of the items, if there are any.
func (s *stack) sellInBatches(b *testing.B, purchases int64, items int) {
	s.inBatches(b, "s0", purchases, "held", func(body []byte, _ int64) []byte {
		body = fmt.Appendf(body, `"user_id":"%016x","idempotency_key":"%036x"`, rand.Uint64(), rand.Uint64())
		if items > 0 {
			body = fmt.Appendf(body, `,"item":%q`, itemID(rand.IntN(items)))
		}
		return body
	})
}

// inBatches is not wrk, which cannot stop at a count. Each purchase has the members that are appended for its number,
// and must give a reservation of this status.
func (s *stack) inBatches(b *testing.B, sale string, purchases int64, status string, members func([]byte, int64) []byte) {
	const batch, connections = 500, 16
	var sent atomic.Int64
	var buyers errgroup.Group
	for range connections {
		buyers.Go(func() error {
			var answer bytes.Buffer
			for first := sent.Add(batch) - batch; first < purchases; first = sent.Add(batch) - batch {
				body, count := []byte(`{"purchases":[`), min(batch, purchases-first)
				for n := range count {
					body = append(members(append(body, '{'), first+n), "},"...)
				}
				body = append(body[:len(body)-1], "]}"...)
				response, err := s.api.Open(b.Context(), client.Request{Method: "POST", Path: "/v1/sales/" + sale + "/reservations/batch", Body: body})
				if err != nil {
					return err
				}
				answer.Reset()
				_, err = io.Copy(&answer, response.Body)
				_ = response.Body.Close()
				if good := bytes.Count(answer.Bytes(), []byte(`"status":"`+status+`"`)); err != nil || int64(good) != count {
					return fmt.Errorf("%d of a batch of %d are %s: %w", good, count, status, err)
				}
			}
			return nil
		})
	}
	require.NoError(b, buyers.Wait())
}

// restart is the time from kill -9 until each of the ten segments has sold again.
func (s *stack) restart(b *testing.B) time.Duration {
	users := buyerForEachSegment()
	s.nodes[0].Kill()
	began := time.Now()
	s.nodes[0].Restart(b)
	var buyers errgroup.Group
	for _, user := range users {
		buyers.Go(func() error {
			for {
				if _, _, err := s.api.Reserve(b.Context(), "s0", client.Purchase{UserID: user, IdempotencyKey: "k"}); !client.Transient(err) {
					return err
				}
			}
		})
	}
	require.NoError(b, buyers.Wait())
	return time.Since(began)
}
