package machine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// poolHost has a sale of three segments, which have nothing to return, and answer recalls when told to.
type poolHost struct {
	*sellingHost
	sale    *Machine
	recalls []func(*pb.Reply)
	// answered has the segments that have had a grant since the last round.
	answered []int32
}

func newPoolHost() *poolHost {
	h := &poolHost{sellingHost: newSellingHost(3)}
	h.terms.Segments = 3
	h.sale = New(h, events.SaleStream("drop"), false)
	return h
}

func (h *poolHost) Call(_ events.Stream, _ *pb.Request, done func(*pb.Reply)) {
	h.recalls = append(h.recalls, done)
}

func (h *poolHost) askFrom(segments ...int32) {
	for _, segment := range segments {
		ask := &pb.Ask{Segment: segment, Carts: []*pb.Counts{domain.CountsOf(domain.Single(0, 1))}}
		h.sale.Handle(&pb.Request{Kind: &pb.Request_Ask{Ask: ask}}, func(*pb.Reply) { h.answered = append(h.answered, segment) })
		for ; len(h.pending) > 0; h.pending = h.pending[1:] {
			h.pending[0]()
		}
	}
}

// endRound answers the recall that is out, once another may begin, and returns the segments that the round served.
func (h *poolHost) endRound() []int32 {
	recalls := h.recalls
	h.recalls, h.answered, h.now = nil, nil, h.now.Add(recallInterval)
	for _, done := range recalls {
		done(new(pb.Reply))
	}
	return h.answered
}

func TestInARushEverySegmentSharesOneRound(t *testing.T) {
	h := newPoolHost()
	h.askFrom(0, 1, 2)
	require.Equal(t, []int32{0}, h.endRound(), "the first ask waits for nobody")
	h.askFrom(0)
	require.ElementsMatch(t, []int32{0, 1, 2}, h.endRound())
	h.askFrom(2, 1, 0)
	require.ElementsMatch(t, []int32{0, 1, 2}, h.endRound())
}

func TestARecallWaitsOnlyBrieflyForASegmentThatDoesNotAskAgain(t *testing.T) {
	h := newPoolHost()
	h.askFrom(0, 1)
	h.endRound()
	require.Empty(t, h.recalls)

	h.now = h.now.Add(time.Millisecond)
	h.sale.Wake()
	require.Equal(t, []int32{1}, h.endRound())
}
