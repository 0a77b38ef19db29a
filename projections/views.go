// Package projections keeps the order table and the stock view up to date with the log, and answers from them.
package projections

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"flashsale/events/follow"

	"github.com/prometheus/client_golang/prometheus"

	"flashsale/events"
	"flashsale/internal/sqlitefile"
	"flashsale/projections/stock"
	"flashsale/projections/tables"
	pb "flashsale/proto/flashsale/v1"
)

// queryTimeout bounds a question to the views' database or the log.
const queryTimeout = 4 * time.Second

// Config says what to follow, and where the views go.
type Config struct {
	Store events.Store
	// Folder holds views.db, unless URL names a Postgres database.
	Folder, URL string
	Logger      *slog.Logger
	Metrics     prometheus.Registerer
}

// Views is a node's projections. It is safe for concurrent use.
// An error that a caller should see is a *pb.Refusal; any other means that a server does not answer.
type Views struct {
	store       events.Store
	db          *tables.DB
	logger      *slog.Logger
	memory      *stock.Memory
	projections []*projection
	audits      *auditQueue
	// lags are by the name that the metric gives each follower.
	lags map[string]*follow.Lag

	// These are why the last look at the database, the last claim and the last check of its owner failed, if they did.
	dbFailure, claimFailure, otherLog *follow.Health
	// foreignSince is set while the checkpoints that another node writes are not of this node's log.
	foreignSince atomic.Pointer[time.Time]
	lastSeen     atomic.Pointer[tables.Checkpoints]
	projecting   atomic.Bool
	failed       chan error
	close        func() error
}

// Start opens the views' database and begins to follow the log. The ctx bounds the start-up only.
func Start(ctx context.Context, config Config) (*Views, error) {
	logger := cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	db, err := openTables(ctx, config, logger)
	if err != nil {
		return nil, err
	}
	v := &Views{
		store: config.Store, db: db, logger: logger, memory: stock.NewMemory(config.Store, logger),
		audits: newAuditQueue(), lags: map[string]*follow.Lag{}, failed: make(chan error, 1),
		dbFailure:    follow.NewHealth(logger, "the views are falling behind; selling goes on", "the views' database answers again"),
		claimFailure: follow.NewHealth(logger, "this node cannot write the views", "the lease on the views can be claimed again"),
		otherLog:     follow.NewHealth(logger, "this node serves no orders; selling goes on", "the views are of this node's log again"),
	}
	for _, follower := range followers {
		v.lags[follower] = follow.NewLag(config.Store)
	}
	v.projections = []*projection{v.newProjection(tables.Orders, loadOrders, ordersPace), v.newProjection(tables.Stock, loadStock, stockPace)}
	if err := v.start(ctx, config.Metrics); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return v, nil
}

func openTables(ctx context.Context, config Config, logger *slog.Logger) (*tables.DB, error) {
	if config.URL != "" {
		return tables.OpenPostgres(ctx, config.URL, logger)
	}
	return tables.OpenSQLite(ctx, config.Folder, logger)
}

func (v *Views) start(ctx context.Context, metrics prometheus.Registerer) error {
	if err := v.checkOriginAtStart(ctx); err != nil {
		return err
	}
	stored, err := v.storedStock(ctx)
	if err != nil {
		return err
	}
	if metrics != nil {
		if err := metrics.Register(collector{v}); err != nil {
			return err
		}
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	workers.Go(func() { v.fail(v.memory.Run(running, stored)) })
	workers.Go(func() { v.watch(running, stored.Generation) })
	workers.Go(func() { v.watchOwner(running) })
	workers.Go(func() { v.tendMemory(running) })
	workers.Go(func() { v.whileLeased(running, v.project) })
	v.close = sync.OnceValue(func() error {
		stop()
		workers.Wait()
		if metrics != nil {
			metrics.Unregister(collector{v})
		}
		return v.db.Close()
	})
	return nil
}

// projection is nil for an unknown view.
func (v *Views) projection(view tables.View) *projection {
	for _, p := range v.projections {
		if p.view == view {
			return p
		}
	}
	return nil
}

// Stock answers from memory, with the same pointer until the sale changes. It first loads a sale that is not in use.
func (v *Views) Stock(ctx context.Context, saleID string) (*pb.Stock, error) {
	return v.memory.Stock(ctx, saleID)
}

// StockInMemory is Stock where that neither waits nor fails, and otherwise nil.
func (v *Views) StockInMemory(saleID string) *pb.Stock { return v.memory.StockInMemory(saleID) }

// StockOfItems is Stock for some of a sale's items. It returns last, which may be nil, if that is still right.
func (v *Views) StockOfItems(ctx context.Context, saleID string, items []string, last *pb.Stock) (*pb.Stock, error) {
	return v.memory.StockOfItems(ctx, saleID, items, last)
}

// StockOfItemsInMemory is StockOfItems where that neither waits nor fails, and otherwise nil.
func (v *Views) StockOfItemsInMemory(saleID string, items []string) *pb.Stock {
	return v.memory.StockOfItemsInMemory(saleID, items)
}

// Ahead counts the waiting entries before one, for its item, from memory. It is unknown before the sale's draw, and
// while the line is being loaded or sorted. It waits up to a quarter of a second for an entry that has just been made.
func (v *Views) Ahead(r *pb.Reservation) (ahead int64, known bool) { return v.memory.Ahead(r) }

// Ready fails until the stock view has caught up since start-up, and while it is far behind or cut off from the log.
func (v *Views) Ready() error { return v.memory.Ready() }

// Health fails while the views' database does not answer, is damaged beyond the node's repair, is in use for another
// log, or lets this node make no claim to write it.
func (v *Views) Health() error {
	return cmp.Or(v.dbFailure.Err(), v.claimFailure.Err(), v.otherLog.Err())
}

// Lease fails while the database is up and refuses the claim to write the views, which waiting will not cure.
func (v *Views) Lease() error {
	if err := v.claimFailure.Err(); errors.Is(err, tables.ErrClaimRefused) {
		return err
	}
	return nil
}

// Failed yields events.ErrUnreadable, or word that views.db was replaced, after which the node must stop.
func (v *Views) Failed() <-chan error { return v.failed }

// Close stops following the log. What has not been written yet is projected after the next start.
func (v *Views) Close() error { return v.close() }

func (v *Views) fail(err error) {
	if errors.Is(err, events.ErrUnreadable) || errors.Is(err, sqlitefile.ErrReplaced) {
		select {
		case v.failed <- err:
		default:
		}
	}
}
