package lists

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// saleStream takes a second for each read, and notes where it began.
type saleStream struct {
	events []events.Recorded
	reads  []events.Revision
}

func (s *saleStream) add(payloads ...events.Payload) {
	for _, payload := range payloads {
		s.events = append(s.events, events.Recorded{Event: events.New(payload, time.Now()), Stream: events.SaleStream("s"), Revision: events.Revision(len(s.events))})
	}
}

func (s *saleStream) addItem(version int64, id string) {
	s.add(&pb.ItemsChanged{Items: []*pb.Item{{Id: id}}}, &pb.SaleTermsChanged{Terms: &pb.Terms{Version: version}, ChangedItems: 1})
}

func (s *saleStream) ReadStream(_ context.Context, _ events.Stream, from events.Revision) events.Pages {
	return func(yield func([]events.Recorded, error) bool) {
		s.reads = append(s.reads, from)
		time.Sleep(time.Second)
		if int(from) < len(s.events) {
			yield(s.events[from:], nil)
		}
	}
}

func createdSale() *saleStream {
	s := new(saleStream)
	s.add(&pb.SaleCreated{Terms: &pb.Terms{Version: 1, Segments: 1, Items: []*pb.Item{{Id: "s"}}, MoreItems: 1}}, &pb.ItemsListed{Items: []*pb.Item{{Id: "m"}}})
	return s
}

func TestSegmentsThatAskTogetherShareTheReadAndTheList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, shared, readings := createdSale(), NewCopy(), make([]Reading, 256)
		log.addItem(2, "l")
		var segments sync.WaitGroup
		for n := range readings {
			segments.Go(func() {
				var err error
				readings[n], err = shared.Read(t.Context(), log, "s", true)
				assert.NoError(t, err)
			})
			synctest.Wait()
		}
		segments.Wait()
		require.Equal(t, []events.Revision{0, 3}, log.reads, "the first read began before the others asked")
		for _, reading := range readings {
			require.Same(t, readings[0].Newest, reading.Newest)
		}
	})
}

func TestACopyOfAListThatTheLogHasLostIsReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, shared := createdSale(), NewCopy()
		lastItem := func() string {
			reading, err := shared.Read(t.Context(), log, "s", true)
			require.NoError(t, err)
			items := reading.Newest.Terms().GetItems()
			return items[len(items)-1].GetId()
		}
		log.addItem(2, "lost")
		require.Equal(t, "lost", lastItem())
		log.events = log.events[:2]
		log.addItem(2, "in its place")
		require.Equal(t, "in its place", lastItem())
		log.events = log.events[:2]
		require.Equal(t, "m", lastItem())

		log.events = log.events[:1]
		reading, err := shared.Read(t.Context(), log, "s", false)
		require.NoError(t, err)
		require.Zero(t, reading.Opening.Segments(), "the list is no longer whole")
	})
}
