package runtime

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/internal/workers"
)

// job is a message that says what its own turn does.
type job struct {
	long bool
	run  func()
}

type jobRunner struct{ actor.MessageInvoker }

func (jobRunner) InvokeUserMessage(message any)   { message.(job).run() }
func (jobRunner) InvokeSystemMessage(message any) { message.(job).run() }
func (jobRunner) brief(e envelope) bool           { return !e.message.(job).long }

func newQueue(t *testing.T) *queue {
	q := &queue{workers: workers.New(1, t.Context().Done()), actor: jobRunner{}}
	q.RegisterHandlers(jobRunner{}, nil)
	return q
}

func TestAQueueRunsEveryMessageOnceAndEachSendersInOrder(t *testing.T) {
	const senders, each = 8, 2000
	q := newQueue(t)
	// Only the queue guards next, so the race detector sees turns that overlap.
	var next [senders]int
	var turns atomic.Int32
	var sending sync.WaitGroup
	for sender := range senders {
		sending.Go(func() {
			for i := range each {
				// Waiting for a turn lets the queue run empty, which is when a wake-up could be lost.
				ran := make(chan struct{})
				q.PostUserMessage(job{long: (i+sender)%7 == 0, run: func() {
					assert.EqualValues(t, 1, turns.Add(1))
					assert.Equal(t, next[sender], i)
					next[sender]++
					turns.Add(-1)
					close(ran)
				}})
				if i%5 == 0 || i == each-1 {
					<-ran
				}
			}
		})
	}
	sending.Wait()
	require.Zero(t, q.UserMessageCount())
}

func TestASenderRunsOnlyAFewBriefTurns(t *testing.T) {
	for name, c := range map[string]struct {
		turns, firstLong, borrowed int
	}{
		"a brief turn":               {turns: 1, firstLong: -1, borrowed: 1},
		"a long turn":                {turns: 3, firstLong: 0, borrowed: 0},
		"a long turn behind a brief": {turns: 3, firstLong: 1, borrowed: 1},
		"many brief turns":           {turns: 100, firstLong: -1, borrowed: maxBorrowed},
	} {
		t.Run(name, func(t *testing.T) {
			q, returned := newQueue(t), make(chan struct{})
			var ran sync.WaitGroup
			ran.Add(c.turns)
			borrowed := 0
			var post func(turn int)
			post = func(turn int) {
				q.PostUserMessage(job{long: turn == c.firstLong, run: func() {
					defer ran.Done()
					if turn < c.borrowed {
						borrowed++
					} else {
						<-returned // On the sender, this would never end.
					}
					if turn+1 < c.turns {
						post(turn + 1)
					}
				}})
			}
			post(0)
			require.Equal(t, c.borrowed, borrowed)
			close(returned)
			ran.Wait()
		})
	}
}
