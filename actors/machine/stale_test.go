package machine

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// readingHost has a log with one sale. It runs the machine's reads when asked, and takes no appends.
type readingHost struct {
	Host
	terms   *pb.Terms
	head    events.Revision
	loads   int
	pending []func()
}

func (*readingHost) Now() time.Time   { return time.Unix(1, 0) }
func (*readingHost) Alarm(time.Time)  {}
func (*readingHost) Gathering() bool  { return false }
func (*readingHost) Random() uint64   { return 1 }
func (*readingHost) Recovering() bool { return false }
func (*readingHost) NoteFreed()       {}

func (h *readingHost) ReadStream(_ context.Context, stream events.Stream, _ events.Revision) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		if stream.Kind == events.KindSale {
			yield([]events.Recorded{{Event: events.New(&pb.SaleCreated{Terms: h.terms}, h.Now()), Stream: stream}}, nil)
		}
	}
}

func (h *readingHost) Load(read func(context.Context, events.StreamReader) error, done func(error)) {
	h.loads++
	h.pending = append(h.pending, func() { done(read(context.Background(), h)) })
}

func (h *readingHost) Head(done func(events.Ref, error)) {
	h.pending = append(h.pending, func() { done(events.Ref{Revision: h.head}, nil) })
}

func (h *readingHost) ask(m *Machine, request *pb.Request) (reply *pb.Reply) {
	m.Handle(request, func(r *pb.Reply) { reply = r })
	for ; len(h.pending) > 0; h.pending = h.pending[1:] {
		h.pending[0]()
	}
	return reply
}

func TestARefusalThatRestsOnTheTermsMakesAStaleActorLoadAgain(t *testing.T) {
	segment, secondItem := events.SegmentStream("drop", 0), &pb.Counts{Items: []int32{1}, Counts: []int64{3}}
	recall := func(r *pb.Recall) *pb.Request { return &pb.Request{Kind: &pb.Request_Recall{Recall: r}} }
	for name, c := range map[string]struct {
		stream         events.Stream
		head           events.Revision
		hasWaitingList bool
		request        *pb.Request
	}{
		"a grant of an unknown item":     {segment, events.NoStream, false, recall(&pb.Recall{Items: []int32{1}, GrantedTotals: secondItem})},
		"a recall that knows of no line": {segment, events.NoStream, true, recall(&pb.Recall{Items: []int32{0}})},
		"an ask for an unknown item":     {events.SaleStream("drop"), 0, false, &pb.Request{Kind: &pb.Request_Ask{Ask: &pb.Ask{Carts: []*pb.Counts{secondItem}}}}},
	} {
		t.Run(name, func(t *testing.T) {
			host := &readingHost{head: c.head, terms: &pb.Terms{Version: 1, Segments: 2, HasLine: c.hasWaitingList, Items: []*pb.Item{{Id: "s"}}}}
			m := New(host, c.stream, true)
			require.NotNil(t, host.ask(m, c.request).GetRefusal())
			require.Equal(t, 1, host.loads, "it is current")

			host.head++
			for range 2 {
				require.NotNil(t, host.ask(m, c.request).GetRefusal())
			}
			require.Greater(t, host.loads, 1)
		})
	}
}
