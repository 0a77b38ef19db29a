package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"flashsale/events"
	"flashsale/events/esdb"
	"flashsale/events/postgres"
	"flashsale/events/sqlite"
	"flashsale/gateway"
)

func isURL(place string) bool {
	return strings.Contains(place, "://")
}

func isPostgres(place string) bool {
	return strings.HasPrefix(place, "postgres://") || strings.HasPrefix(place, "postgresql://")
}

// OpenLog opens the event log in a data folder or at a URL. A folder that a node is using opens only with readOnly.
func OpenLog(ctx context.Context, folderOrURL string, readOnly bool) (events.Store, error) {
	store, err := openStore(ctx, folderOrURL, readOnly)
	if err != nil {
		return nil, err
	}
	if err := events.CheckFormat(ctx, store); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

func openStore(ctx context.Context, place string, readOnly bool) (events.Store, error) {
	switch scheme, _, _ := strings.Cut(place, "://"); {
	case !isURL(place) && readOnly:
		return sqlite.OpenReadOnly(ctx, place)
	case !isURL(place):
		return sqlite.Open(ctx, place)
	case isPostgres(place) && readOnly:
		return postgres.OpenReadOnly(ctx, place)
	case isPostgres(place):
		return postgres.Open(ctx, place)
	case scheme == "esdb", scheme == "esdb+discover":
		return esdb.Open(ctx, place)
	default:
		return nil, fmt.Errorf("an event log's URL begins with esdb://, esdb+discover:// or postgres://, not %s://", scheme)
	}
}

func (n *Node) openLog(ctx context.Context) (err error) {
	if n.log, err = OpenLog(ctx, cmp.Or(n.config.Events, n.config.Data), false); err != nil {
		return err
	}
	n.closers = append(n.closers, n.log.Close)
	n.checks = append(n.checks, gateway.Check{Name: "log", Vital: true, Run: func(ctx context.Context) error {
		_, err := n.log.Last(ctx)
		return err
	}})
	return nil
}

// claimFolder keeps a second node out of the data folder, whichever of the stores are embedded.
func (n *Node) claimFolder(context.Context) error {
	if n.config.Events != "" && n.config.Views != "" {
		return nil
	}
	if isURL(n.config.Data) {
		return errors.New("--data is a folder; --events and --views take URLs")
	}
	if err := os.MkdirAll(n.config.Data, 0o750); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(n.config.Data, "serve.lock"))
	switch claimed, err := lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("lock the data folder: %w", err)
	case !claimed:
		return fmt.Errorf("the data folder %s is in use by another flashsale serve; stop it, or choose another --data", n.config.Data)
	}
	n.closers = append(n.closers, lock.Close)
	return nil
}
