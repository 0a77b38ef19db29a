package projections

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// interruptedLog runs something once, when a segment is next read.
type interruptedLog struct {
	events.Store
	interruption atomic.Pointer[func() error]
}

func (l *interruptedLog) ReadPage(ctx context.Context, stream events.Stream, from events.Revision, limit int) ([]events.Recorded, error) {
	if stream.Kind == events.KindSegment {
		if interrupt := l.interruption.Swap(nil); interrupt != nil {
			if err := (*interrupt)(); err != nil {
				return nil, err
			}
		}
	}
	return l.Store.ReadPage(ctx, stream, from, limit)
}

func TestTheAuditOfASaleThatIsPurgedMeanwhileIsGone(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	log := &interruptedLog{Store: s.store}
	s.config.Store = log
	readErrors := map[string]error{"read": nil, "cut": events.ErrPurged}
	for sale := range readErrors {
		s.create(sale, 1)
		s.buy(sale, &pb.Purchase{UserId: "ada", Quantity: 1, Confirm: true})
	}
	s.flush()
	v := s.start()
	s.verify(v)
	for sale, readErr := range readErrors {
		log.interruption.Store(new(func() error {
			head, err := s.store.Head(t.Context(), events.SaleStream(sale))
			require.NoError(t, err)
			purge := events.New(&pb.SalePurged{Segments: 1}, time.Now())
			require.NoError(t, events.Commit(t.Context(), s.store, events.SaleStream(sale), head.Revision, []events.Event{purge}, events.Guard{}))
			return readErr
		}))
		for range 2 {
			_, err := v.Audit(t.Context(), sale)
			require.ErrorIs(t, err, domain.ErrGone, sale)
		}
	}
}
