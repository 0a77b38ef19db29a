package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"

	"flashsale/events"
	"flashsale/events/esdb"
	"flashsale/events/postgres"
	"flashsale/events/sqlite"
	"flashsale/gateway"
	"flashsale/internal/fileperm"
)

const (
	logSchemes = "esdb://, esdb+discover://, kurrentdb://, kurrentdb+discover:// or postgres://"
	urlAdvice  = "an event log's URL begins with " + logSchemes
)

var connectionString = regexp.MustCompile(`(?i)` + strings.Join([]string{
	`(^|[\s;?&])(host|hostaddr|server|port|dbname|database|user|password|service|sslmode)\s*=`,
	`^(postgres|postgresql|(esdb|kurrentdb)(\+discover)?)(:|;|//)`,
	`^[a-z+]{2,}:/`,             // Any scheme with one slash. One letter is a Windows drive.
	`^[^/\\]{2,}:.*@`,           // USER:PASSWORD@HOST
	`^[\w.-]+:\d{4,5}($|[/?,])`, // HOST:PORT
}, "|"))

// meantForAServer keeps a connection string, password and all, from becoming a folder's name.
func meantForAServer(place string) bool {
	if filepath.IsAbs(place) || strings.HasPrefix(filepath.ToSlash(place), "./") {
		return false
	}
	return connectionString.MatchString(strings.TrimSpace(place))
}

func isURL(place string) bool {
	return strings.Contains(place, "://")
}

func isPostgres(place string) bool {
	return strings.HasPrefix(place, "postgres://") || strings.HasPrefix(place, "postgresql://")
}

// OpenLog opens the event log in a data folder or at a URL. A folder that a node is using opens only with readOnly.
// The logger gets the progress of a long migration.
func OpenLog(ctx context.Context, folderOrURL string, readOnly bool, logger *slog.Logger) (events.Store, error) {
	store, err := openStore(ctx, folderOrURL, readOnly, logger)
	if err != nil {
		return nil, err
	}
	if _, err := events.ReadFormat(ctx, store); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return store, nil
}

func openStore(ctx context.Context, place string, readOnly bool, logger *slog.Logger) (events.Store, error) {
	switch {
	case !isURL(place) && meantForAServer(place):
		return nil, errors.New("this looks like a connection string or a mistyped URL; " + urlAdvice + ", and a folder of such a name with ./")
	case !isURL(place) && readOnly:
		return sqlite.OpenReadOnly(ctx, place)
	case !isURL(place):
		return sqlite.OpenWithLogger(ctx, place, logger)
	case isPostgres(place) && readOnly:
		return postgres.OpenReadOnly(ctx, place)
	case isPostgres(place):
		return postgres.Open(ctx, place)
	case esdb.IsURL(place) && readOnly:
		return esdb.OpenReadOnly(ctx, place)
	case esdb.IsURL(place):
		return esdb.Open(ctx, place)
	default:
		return nil, errors.New(urlAdvice) // What stands before the :// may hold a password.
	}
}

func (n *Node) openLog(ctx context.Context) (err error) {
	if n.log, err = OpenLog(ctx, cmp.Or(n.config.Events, n.config.Data), false, n.config.Logger); err != nil {
		return err
	}
	n.closers = append(n.closers, n.log.Close)
	if store, ok := n.log.(*esdb.Store); ok {
		store.OnLeaderChange(func(address string) { n.config.Logger.Info("EventStoreDB has a new leader", "leader", address) })
	}
	n.checks = append(n.checks, gateway.Check{Name: "log", Vital: true, Run: func(ctx context.Context) error {
		_, err := n.log.Last(ctx)
		return err
	}})
	return nil
}

// raiseFormat leaves an empty log as it is, so that it can still be the target of a copy. The engine raises such a log
// before its first append.
func (n *Node) raiseFormat(ctx context.Context) error {
	last, err := n.log.Last(ctx)
	if err == nil && !last.IsZero() {
		err = events.RaiseFormat(ctx, n.log)
	}
	if err != nil {
		return fmt.Errorf("raise the event log to format %d: %w", events.FormatVersion, err)
	}
	return nil
}

func (n *Node) lockFile() string {
	return filepath.Join(n.config.Data, serveLockName)
}

// claimFolder keeps a second node out of the data folder, whichever of the stores are embedded.
func (n *Node) claimFolder(context.Context) error {
	if !n.config.usesFolder() {
		return nil
	}
	if err := os.MkdirAll(n.config.Data, fileperm.Folder); err != nil {
		return fmt.Errorf("create the data folder: %w", err)
	}
	lock := flock.New(n.lockFile())
	switch claimed, err := lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("lock the data folder: %w", err)
	case !claimed:
		return fmt.Errorf("the data folder %s is in use by another flashsale serve; stop it, or choose another --data", n.config.Data)
	}
	n.closers = append(n.closers, lock.Close)
	return nil
}
