package machine

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// sellingHost has a log with one sale of one segment, which takes every append. No other actor answers.
type sellingHost struct {
	readingHost
	now       time.Time
	gathering bool
	appends   []int
}

func newSellingHost(stock int64) *sellingHost {
	return &sellingHost{now: time.Unix(1, 0), readingHost: readingHost{terms: &pb.Terms{Version: 1, Segments: 1, Stock: stock, HoldSeconds: 60}}}
}

func (h *sellingHost) Now() time.Time                                 { return h.now }
func (h *sellingHost) Gathering() bool                                { return h.gathering }
func (*sellingHost) TimesFreed() uint64                               { return 0 }
func (*sellingHost) Call(events.Stream, *pb.Request, func(*pb.Reply)) {}

func (h *sellingHost) Append(_ events.Revision, batch []events.Event, _ events.Guard, done func(error)) {
	h.appends = append(h.appends, len(batch))
	h.pending = append(h.pending, func() { done(nil) })
}

func purchases(count int) *pb.Request {
	all := new(pb.Purchases)
	for i := range count {
		all.Purchases = append(all.Purchases, &pb.Purchase{UserId: fmt.Sprint(i), Quantity: 1})
	}
	return &pb.Request{Kind: &pb.Request_Purchases{Purchases: all}}
}

func TestATurnThatWouldReleaseManyHoldsIsNotBrief(t *testing.T) {
	for holds, brief := range map[int]bool{briefWork: true, briefWork + 1: false} {
		host := newSellingHost(1000)
		m := New(host, events.SegmentStream("drop", 0), false)
		require.False(t, m.Brief(), "it has yet to load")
		require.Len(t, host.ask(m, purchases(holds)).GetOutcomes(), holds)
		require.True(t, m.Brief(), "no hold is due")

		host.now = host.now.Add(time.Minute)
		require.Equal(t, brief, m.Brief(), "%d holds are due", holds)
		m.Wake()
		require.Equal(t, []int{holds, holds}, host.appends)
		require.True(t, m.Brief(), "they have been released")
	}
}

func TestATurnBesideALongShortQueueIsNotBrief(t *testing.T) {
	host := newSellingHost(0)
	m := New(host, events.SegmentStream("drop", 0), false)
	require.Nil(t, host.ask(m, purchases(briefWork)))
	require.True(t, m.Brief())
	require.Nil(t, host.ask(m, purchases(1)))
	require.False(t, m.Brief())
}

func TestWhatIsDecidedWhileTheHostGathersIsOneAppendAndIsAnsweredAfterIt(t *testing.T) {
	host := newSellingHost(10)
	host.gathering = true
	m := New(host, events.SegmentStream("drop", 0), false)
	require.Nil(t, host.ask(m, purchases(1)))
	answered := false
	m.Handle(purchases(2), func(*pb.Reply) { answered = true })
	require.Empty(t, host.appends)
	require.False(t, m.Idle())

	host.gathering = false
	m.Resume()
	require.Equal(t, []int{3}, host.appends)
	require.False(t, answered)
	host.pending[0]()
	require.True(t, answered)
}
