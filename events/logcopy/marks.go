package logcopy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"flashsale/events"
	"flashsale/events/standing"
)

// ErrSameStore means that the target is the source.
var ErrSameStore = errors.New("--from and --to are the same store")

func readMarks(ctx context.Context, source, target events.Store) (from, to standing.Mark, err error) {
	if from, err = standing.Read(ctx, source); err != nil {
		return from, to, fmt.Errorf("read the source: %w", err)
	}
	if to, err = standing.Read(ctx, target); err != nil {
		return from, to, fmt.Errorf("read the target: %w", err)
	}
	return from, to, nil
}

// markTarget makes the target a backup before it gets an event, so that it is one wherever the copy is cut short.
func (c *copier) markTarget(ctx context.Context, move string) error {
	if err := c.checkApart(ctx); err != nil {
		return err
	}
	var wasSelling bool
	_, err := standing.Update(ctx, c.to.store, func(m *standing.Mark) error {
		wasSelling = !m.Recovering && !m.Moved()
		*m = standing.Mark{Recovering: true, Copying: true, CompleteTo: m.CompleteTo, MovedIn: move}
		return nil
	})
	if err == nil && wasSelling {
		err = standing.AwaitNodes(ctx, c.to.store) // A node may be running on it.
	}
	if err != nil {
		return fmt.Errorf("mark the target as a backup: %w", err)
	}
	return nil
}

// checkApart keeps a log from being marked as its own backup, since two URLs can name one database.
func (c *copier) checkApart(ctx context.Context) error {
	if c.from.through != c.to.through || !c.to.store.Shared() {
		return nil
	}
	probe := rand.Text()
	_, err := standing.Update(ctx, c.to.store, func(m *standing.Mark) error {
		m.Probe = probe
		return nil
	})
	if err != nil {
		return notWritten(err)
	}
	from, _, err := readMarks(ctx, c.from.store, c.to.store)
	if err == nil && from.Probe == probe {
		return ErrSameStore
	}
	return err
}

// markComplete records the time up to which a copy has everything. The backup of a backup, or of a moved log, is no more recent than its source.
func markComplete(ctx context.Context, target events.Store, source standing.Mark, completeTo time.Time) error {
	_, err := standing.Update(ctx, target, func(m *standing.Mark) error {
		if !m.Recovering {
			return nil // An operator has ended the recovery on a node that was running meanwhile.
		}
		if m.Copying, m.CompleteTo = false, completeTo.UTC(); source.Recovering || source.Moved() {
			m.CompleteTo = source.CompleteTo
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("mark the backup as complete: %w", err)
	}
	return nil
}
