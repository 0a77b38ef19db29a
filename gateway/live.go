package gateway

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"flashsale/internal/wait"
)

const (
	// liveInterval is the least time between two messages of a live stream.
	liveInterval = 100 * time.Millisecond
	// itemsPerInterval makes that time longer for larger messages, so that a whole catalogue costs no more in a second.
	itemsPerInterval = 1000
)

// frame is one message of a live stream. All readers of a topic share it, and each skips to the latest.
type frame struct {
	message []byte
	// interval is the least time until the next.
	interval time.Duration
	// failure is set in the last frame of a stock that can no longer be vouched for.
	failure error
	// stale is closed once a newer frame has replaced it.
	stale chan struct{}
}

func newFrame(page *stockPage) *frame {
	return &frame{message: slices.Concat([]byte("data: "), page.body, []byte("\n\n")), interval: intervalOf(page), stale: make(chan struct{})}
}

func intervalOf(page *stockPage) time.Duration {
	return max(liveInterval, liveInterval*time.Duration(len(page.stock.GetItems()))/itemsPerInterval)
}

// topic is some items of a sale, or all if items is nil, with the streams that carry them.
type topic struct {
	items   []string
	latest  atomic.Pointer[frame]
	readers int
	// page and dueAt are the watcher's.
	page  *stockPage
	dueAt time.Time
}

// watcher polls one sale's topics for as long as anyone reads any, so a quiet sale costs nothing per reader.
type watcher struct {
	// topics is by their items, joined.
	topics map[string]*topic
	stop   context.CancelFunc
}

type watchers struct {
	mutex  sync.Mutex
	bySale map[string]*watcher
}

func (s *Server) streamStock(x *exchange) error {
	if s.listener.crowded() {
		return errFull
	}
	sale := x.parameter
	page, items, err := s.askedPage(x)
	if err != nil {
		return err
	}
	x.stream("text/event-stream", &stream{heartbeat: ":\n\n", produce: func(ctx context.Context, send func([]byte) error) error {
		return s.relayStock(ctx, sale, items, page, send)
	}})
	return nil
}

// relayStock sends a sale's stock, and then each change, until ctx ends or the stock cannot be read. A stream
// that stayed open then would say that nothing has changed.
func (s *Server) relayStock(ctx context.Context, sale string, items []string, page *stockPage, send func([]byte) error) error {
	t, leave := s.joinTopic(sale, items, page)
	defer leave()
	for {
		latest := t.latest.Load()
		if latest.failure != nil {
			return latest.failure
		}
		if err := send(latest.message); err != nil {
			return err
		}
		wait.For(ctx, latest.interval)
		select {
		case <-latest.stale:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Server) joinTopic(sale string, items []string, page *stockPage) (t *topic, leave func()) {
	key := strings.Join(items, "\x00") // No id has a control character.
	s.watchers.mutex.Lock()
	defer s.watchers.mutex.Unlock()
	w := s.watchers.bySale[sale]
	if w == nil {
		ctx, stop := context.WithCancel(s.serving)
		w = &watcher{topics: map[string]*topic{}, stop: stop}
		s.watchers.bySale[sale] = w
		go s.watch(ctx, sale, w)
	}
	if t = w.topics[key]; t == nil {
		t = &topic{items: items, page: page}
		t.latest.Store(newFrame(page))
		w.topics[key] = t
	}
	t.readers++
	return t, func() {
		s.watchers.mutex.Lock()
		defer s.watchers.mutex.Unlock()
		if t.readers--; t.readers == 0 {
			delete(w.topics, key)
		}
		if len(w.topics) == 0 {
			s.dropWatcher(sale, w)
		}
	}
}

// dropWatcher needs the mutex.
func (s *Server) dropWatcher(sale string, w *watcher) {
	if w.stop(); s.watchers.bySale[sale] == w {
		delete(s.watchers.bySale, sale)
	}
}

func (s *Server) watch(ctx context.Context, sale string, w *watcher) {
	var topics []*topic
	refresh := func() (err error) {
		s.watchers.mutex.Lock()
		topics = slices.AppendSeq(topics[:0], maps.Values(w.topics))
		s.watchers.mutex.Unlock()
		for i, now := 0, time.Now(); i < len(topics) && err == nil; i++ {
			err = s.refreshTopic(sale, topics[i], now)
		}
		return err
	}
	for wait.For(ctx, liveInterval/2) {
		if err := s.contain(refresh); err != nil {
			if !isGone(err) {
				s.complain("live stock cannot be refreshed", err)
			}
			s.failWatcher(sale, w, err)
			return
		}
	}
}

func (s *Server) refreshTopic(sale string, t *topic, now time.Time) error {
	if now.Before(t.dueAt) {
		return nil
	}
	page, err := s.pageOfItems(sale, t.items, t.page, now)
	if err != nil {
		return err
	}
	if page.etag != t.page.etag {
		close(t.latest.Swap(newFrame(page)).stale)
		t.dueAt = now.Add(intervalOf(page) - liveInterval)
	}
	t.page = page
	return nil
}

// failWatcher ends every stream of a sale. Those that open later get a new watcher.
func (s *Server) failWatcher(sale string, w *watcher, err error) {
	s.watchers.mutex.Lock()
	defer s.watchers.mutex.Unlock()
	s.dropWatcher(sale, w)
	for _, t := range w.topics {
		close(t.latest.Swap(&frame{failure: err}).stale)
	}
}
