package machine

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// readingHost has a log with one sale of one item. It runs the machine's reads when asked, and takes no appends.
type readingHost struct {
	Host
	head    events.Revision
	loads   int
	pending []func()
}

func (*readingHost) Now() time.Time  { return time.Unix(1, 0) }
func (*readingHost) Alarm(time.Time) {}
func (*readingHost) NoteFreed()      {}

func (h *readingHost) ReadStream(_ context.Context, stream events.Stream, _ events.Revision, visit events.Visitor) error {
	if stream.Kind != events.KindSale {
		return nil
	}
	created := &pb.SaleCreated{Terms: &pb.Terms{Version: 1, Segments: 2, Items: []*pb.Item{{Id: "s"}}}}
	return visit([]events.Recorded{{Event: events.New(created, h.Now()), Stream: stream}})
}

func (h *readingHost) Load(read func(context.Context, events.StreamReader) error, done func(error)) {
	h.loads++
	h.pending = append(h.pending, func() { done(read(context.Background(), h)) })
}

func (h *readingHost) Head(done func(events.Revision, error)) {
	h.pending = append(h.pending, func() { done(h.head, nil) })
}

func (h *readingHost) ask(m *Machine, request *pb.Request) (reply *pb.Reply) {
	m.Handle(request, func(r *pb.Reply) { reply = r })
	for ; len(h.pending) > 0; h.pending = h.pending[1:] {
		h.pending[0]()
	}
	return reply
}

func TestAnUnknownItemMakesAStaleActorLoadAgain(t *testing.T) {
	secondItem := &pb.Counts{Items: []int32{1}, Counts: []int64{3}}
	for name, c := range map[string]struct {
		stream  events.Stream
		head    events.Revision
		request *pb.Request
	}{
		"in a recall": {events.SegmentStream("drop", 0), events.NoStream, &pb.Request{Kind: &pb.Request_Recall{Recall: &pb.Recall{Items: []int32{1}, GrantedTotals: secondItem}}}},
		"in an ask":   {events.SaleStream("drop"), 0, &pb.Request{Kind: &pb.Request_Ask{Ask: &pb.Ask{Carts: []*pb.Counts{secondItem}}}}},
	} {
		t.Run(name, func(t *testing.T) {
			host := &readingHost{head: c.head}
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
