package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"flashsale/events"
	"flashsale/events/follow"
	"flashsale/events/standing"
	"flashsale/internal/wait"
)

// An embedded log has one writer, so a move cannot mark it while a node runs. The move holds a lock on a file in the
// folder, and a node that sees that lock stops. The lock ends with its process, so an interrupted move leaves none.
const (
	moveLockName  = "move.lock"
	serveLockName = "serve.lock"
	movePoll      = 100 * time.Millisecond
	// stopTimeout is above the longest that a node takes to stop.
	stopTimeout = 30 * time.Second
)

// SeizeLog opens the source of a move for writing. It first has any node on a data folder stop, and keeps nodes out of
// the folder until release is called, which also closes the log.
func SeizeLog(ctx context.Context, folderOrURL string, logger *slog.Logger) (store events.Store, release func() error, err error) {
	unlock := func() error { return nil }
	if !isURL(folderOrURL) {
		if unlock, err = stopNodeIn(ctx, folderOrURL); err != nil {
			return nil, nil, err
		}
	}
	if store, err = OpenLog(ctx, folderOrURL, false, logger); err != nil {
		return nil, nil, errors.Join(err, unlock())
	}
	return store, func() error { return errors.Join(store.Close(), unlock()) }, nil
}

func stopNodeIn(ctx context.Context, folder string) (unlock func() error, err error) {
	moving, serving := flock.New(filepath.Join(folder, moveLockName)), flock.New(filepath.Join(folder, serveLockName))
	unlock = func() error { return errors.Join(serving.Close(), moving.Close()) }
	waiting, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if _, err = moving.TryLockContext(waiting, movePoll); err == nil {
		_, err = serving.TryLockContext(waiting, movePoll)
	}
	if err == nil {
		return unlock, nil
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the data folder %s is still in use after %s; stop the node or the move that has it", folder, stopTimeout)
	}
	return nil, errors.Join(err, unlock())
}

// moveBegun reports whether a move is waiting for a data folder, or has it.
func moveBegun(folder string) bool {
	lock := flock.New(filepath.Join(folder, moveLockName), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	_ = lock.Close() // It was only read.
	return err == nil && !free
}

// checkStanding comes before anything is written to the log.
func (n *Node) checkStanding(ctx context.Context) error {
	return standing.Check(ctx, n.log, n.config.Recover)
}

// yieldToMove fails the node once a move wants its embedded log.
func (n *Node) yieldToMove(ctx context.Context) error {
	if n.config.Events != "" {
		return nil
	}
	begun := func() bool { return moveBegun(n.config.Data) }
	if begun() {
		return standing.ErrMoved
	}
	moved := make(chan error, 1)
	stop := follow.Spawn(context.WithoutCancel(ctx), func(ctx context.Context) {
		if wait.Until(ctx, movePoll, begun) {
			moved <- standing.ErrMoved
		}
	})
	n.watch(moved)
	n.closers = append(n.closers, func() error {
		stop()
		return nil
	})
	return nil
}
