package cluster

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// testRouter is a router whose envelopes the test carries, and whose actors answer when it says.
type testRouter struct {
	*router
	peer     *link
	flushes  atomic.Int64
	requests []*pb.Request
	answers  []func(*pb.Reply)
	// groups is how many requests were delivered together, each time.
	groups []int
}

func newTestRouter(name, peer string, now *time.Duration) *testRouter {
	d := new(testRouter)
	d.router = &router{
		incarnation: name, address: name[:1], local: d, meters: newMeters(), epochs: new(events.Epochs), links: map[string]*link{},
		clock: func() time.Duration { return *now }, queueFlush: func(*link) { d.flushes.Add(1) },
	}
	d.peer = d.link(peer, peer[:1])
	return d
}

func (d *testRouter) Deliver(_ events.Stream, request *pb.Request, answer func(*pb.Reply)) {
	d.requests, d.answers = append(d.requests, request), append(d.answers, answer)
}

func (d *testRouter) Together(deliver func()) {
	before := len(d.requests)
	deliver()
	d.groups = append(d.groups, len(d.requests)-before)
}

func (*testRouter) Rebalance() {}

func (d *testRouter) carryTo(other *testRouter) { other.receive(d.peer.collect()) }

func greet(a, b *testRouter) {
	for range 2 {
		a.carryTo(b)
		b.carryTo(a)
	}
}

func connectedDesks() (a, b *testRouter, now *time.Duration) {
	now = new(time.Second)
	a, b = newTestRouter("a1", "b1", now), newTestRouter("b1", "a1", now)
	greet(a, b)
	return a, b, now
}

// ask sends a request, and returns where its replies will gather.
func (d *testRouter) ask(request *pb.Request) *[]*pb.Reply {
	replies := new([]*pb.Reply)
	d.send(d.peer, events.SegmentStream("drop", 0), request, func(r *pb.Reply) { *replies = append(*replies, r) })
	return replies
}

func purchaseBy(user string) *pb.Request {
	return &pb.Request{Kind: &pb.Request_Purchases{Purchases: &pb.Purchases{Purchases: []*pb.Purchase{{UserId: user}}}}}
}

func TestWaitingCallsTravelAsOneEnvelopeAndEachGetsItsOwnReply(t *testing.T) {
	a, b, _ := connectedDesks()
	a.flushes.Store(0)
	var replies []*[]*pb.Reply
	for range 100 {
		replies = append(replies, a.ask(purchaseBy("ann")))
	}
	assert.EqualValues(t, 1, a.flushes.Load())
	a.carryTo(b)
	require.Len(t, b.answers, 100)
	assert.Equal(t, []int{100}, b.groups, "they can share a commit")
	for i := 99; i >= 0; i-- {
		b.answers[i](&pb.Reply{Total: int64(i)})
	}
	b.carryTo(a)
	for i, got := range replies {
		require.Len(t, *got, 1)
		assert.EqualValues(t, i, (*got)[0].GetTotal())
	}
	assert.Zero(t, a.peer.status().calls)
}

func TestOnlyACallThatLeftHasAnUnknownOutcome(t *testing.T) {
	for name, end := range map[string]func(a *testRouter, now *time.Duration){
		"time runs out":         func(a *testRouter, now *time.Duration) { *now += callTimeout; a.peer.beat() },
		"the connection breaks": func(a *testRouter, _ *time.Duration) { a.peer.interrupt() },
		"the peer leaves":       func(a *testRouter, _ *time.Duration) { a.drop(a.peer) },
	} {
		t.Run(name, func(t *testing.T) {
			a, b, now := connectedDesks()
			sent := a.ask(purchaseBy("ann"))
			a.carryTo(b)
			unsent := a.ask(purchaseBy("bob"))
			a.peer.beat()
			require.Empty(t, append(*sent, *unsent...))

			end(a, now)
			assert.Equal(t, []*pb.Reply{replyUnreachable}, *a.ask(purchaseBy("cat")))
			b.answers[0](new(pb.Reply))
			b.carryTo(a)
			a.carryTo(b)
			assert.Equal(t, []*pb.Reply{replyUnanswered}, *sent, "a late reply is no second answer")
			assert.Equal(t, []*pb.Reply{replyUnreachable}, *unsent)
			assert.Len(t, b.requests, 1, "what was called busy never arrives")
		})
	}
}

func TestAReplyToAnEarlierIncarnationReachesNobody(t *testing.T) {
	a, b, now := connectedDesks()
	a.ask(purchaseBy("ann"))
	a.carryTo(b)
	b.answers[0](&pb.Reply{Total: 1})
	late := b.peer.collect()

	restarted := newTestRouter("a2", "b1", now)
	b.peer = b.link("a2", "a")
	greet(restarted, b)
	replies := restarted.ask(purchaseBy("bob"))
	require.Equal(t, late.GetAnswers()[0].GetId(), restarted.peer.collect().GetCalls()[0].GetId(), "the ids must collide")
	restarted.receive(late)
	assert.Empty(t, *replies)
}

func TestCallsThatLayInAStalledConnectionAreNotCarriedOut(t *testing.T) {
	a, b, now := connectedDesks()
	a.ask(purchaseBy("ann"))
	stalled := a.peer.collect()
	*now += time.Minute
	b.receive(stalled)
	assert.Empty(t, b.requests)
}

func TestPurchasesAreBoundedAndLeaveRoomForOthers(t *testing.T) {
	for name, c := range map[string]struct {
		user string
		fit  int
	}{
		"by count": {"ann", laneCalls},
		"by bytes": {strings.Repeat("x", laneBytes/32-2*framingBytes), 32},
	} {
		t.Run(name, func(t *testing.T) {
			a, b, _ := connectedDesks()
			for range c.fit {
				require.Empty(t, *a.ask(purchaseBy(c.user)))
			}
			assert.Equal(t, []*pb.Reply{replyFull}, *a.ask(purchaseBy(c.user)))
			assert.Empty(t, *a.ask(&pb.Request{Kind: &pb.Request_Step{Step: new(pb.Step)}}))
			assert.Empty(t, *a.ask(&pb.Request{Kind: &pb.Request_Recall{Recall: new(pb.Recall)}}))

			a.carryTo(b)
			assert.NotNil(t, b.requests[0].GetRecall())
			assert.NotNil(t, b.requests[1].GetStep())
			b.answers[2](new(pb.Reply))
			b.carryTo(a)
			assert.Empty(t, *a.ask(purchaseBy(c.user)), "a reply makes room")
		})
	}
}

func TestEnvelopesStayBelowTheLimitOfGRPC(t *testing.T) {
	a, b, _ := connectedDesks()
	for _, size := range []int{envelopeBytes - 1000, itemBytes - 100, envelopeBytes, envelopeBytes} {
		require.Empty(t, *a.ask(purchaseBy(strings.Repeat("x", size))))
	}
	for range 3 {
		flushes := a.flushes.Load()
		e := a.peer.collect()
		assert.Less(t, proto.Size(e), messageBytes)
		b.receive(e)
		assert.Equal(t, len(b.requests) < 4, a.flushes.Load() > flushes, "what is left behind gets a flush")
	}
	assert.Len(t, b.requests, 4)
	assert.Equal(t, []*pb.Reply{replyUnsendable}, *a.ask(purchaseBy(strings.Repeat("x", itemBytes))))
}

func TestABadCallSpoilsNoOther(t *testing.T) {
	a, b, _ := connectedDesks()
	assert.Equal(t, []*pb.Reply{replyUnsendable}, *a.ask(purchaseBy("\xff")))
	ofALaterRelease := a.ask(new(pb.Request))
	a.ask(purchaseBy("ann"))
	greet(a, b)
	assert.Len(t, b.requests, 1)
	require.Len(t, *ofALaterRelease, 1)
	assert.Equal(t, pb.Refusal_busy, (*ofALaterRelease)[0].GetRefusal().GetCode())
}

func TestSilenceIsCountedInBeats(t *testing.T) {
	a, b, now := connectedDesks()
	*now += time.Hour
	a.peer.beat()
	assert.Equal(t, linkStatus{delivered: true}, a.peer.status(), "a node that was held up blames nobody")
	for range silentBeats {
		b.carryTo(a)
		a.peer.beat()
	}
	assert.Equal(t, linkStatus{delivered: true, unanswered: true}, a.peer.status(), "the peer is heard, but does not hear")
	greet(a, b)
	assert.Equal(t, linkStatus{delivered: true, up: true}, a.peer.status())
}

func TestEveryCallIsAnsweredOnceAmidBreaks(t *testing.T) {
	a, b, _ := connectedDesks()
	var ticks atomic.Int64
	a.clock = func() time.Duration { return time.Second + time.Duration(ticks.Add(1)) }
	counts := make([]atomic.Int32, 4000)
	var senders sync.WaitGroup
	var finished atomic.Int32
	for sender := range 4 {
		senders.Go(func() {
			defer finished.Add(1)
			for i := sender; i < len(counts); i += 4 {
				a.send(a.peer, events.SaleStream("drop"), purchaseBy("ann"), func(*pb.Reply) { counts[i].Add(1) })
				if i%100 == 0 {
					a.peer.interrupt()
				}
			}
		})
	}
	for finished.Load() < 4 {
		greet(a, b)
		for _, answer := range b.answers {
			answer(new(pb.Reply))
		}
		b.answers = nil
	}
	senders.Wait()
	a.drop(a.peer)
	for i := range counts {
		require.EqualValues(t, 1, counts[i].Load())
	}
}

func TestACallCarriesADeadlineNoLaterThanItsSendersWhateverTheClocksSay(t *testing.T) {
	a, b, now := connectedDesks()
	b.clock = func() time.Duration { return *now + time.Hour }
	greet(a, b)
	a.ask(purchaseBy("ann"))
	delayed := a.peer.collect()
	*now += callTimeout - time.Second
	before := time.Now()
	b.receive(delayed)
	require.Len(t, b.requests, 1)
	assert.WithinRange(t, time.UnixMicro(b.requests[0].GetDeadlineUs()), before.Add(time.Second-time.Microsecond), time.Now().Add(time.Second))
}

func TestNewsOfAnEndedEpochIsPassedOnAndConfirmed(t *testing.T) {
	a, b, _ := connectedDesks()
	former := events.Epoch{System: 7, Timeline: 1}
	require.NoError(t, b.epochs.Meet(former))
	require.NoError(t, a.epochs.Meet(events.Epoch{System: 7, Timeline: 2}))
	require.True(t, a.peer.unaware(a.epochs.State().Ended))
	a.carryTo(b)
	require.ErrorIs(t, b.epochs.Meet(former), events.ErrEpochEnded)
	b.carryTo(a)
	require.False(t, a.peer.unaware(a.epochs.State().Ended))
}
