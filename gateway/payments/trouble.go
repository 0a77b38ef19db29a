package payments

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill"
)

// troubleLasts is longer than the pause between two attempts at anything that keeps failing.
const troubleLasts = 5 * time.Second

// trouble is Watermill's logger, since logging is the only way it tells of a failure. It keeps the latest for
// Health, and passes on one in a while: every partition repeats its own several times a second.
type trouble struct {
	watermill.NopLogger
	logger *slog.Logger

	mutex            sync.Mutex
	latest           error
	seenAt, loggedAt time.Time
}

func (t *trouble) Error(what string, err error, _ watermill.LogFields) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.latest, t.seenAt = fmt.Errorf("%s: %w", what, err), time.Now()
	if time.Since(t.loggedAt) > troubleLasts {
		t.loggedAt = t.seenAt
		t.logger.Warn("cannot apply payment messages for now; they will be tried again", "error", t.latest)
	}
}

func (t *trouble) With(watermill.LogFields) watermill.LoggerAdapter {
	return t
}

func (t *trouble) recent() error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if time.Since(t.seenAt) > troubleLasts {
		return nil
	}
	return t.latest
}
