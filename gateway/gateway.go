// Package gateway is the HTTP API: it checks who is calling and what they sent, asks the engine or the views,
// and writes the answer. openapi.yaml describes it.
package gateway

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"flashsale/events"
	"flashsale/events/standing"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Engine takes commands. It is given valid input with defaults filled in, and answers within seconds.
type Engine interface {
	// As is the only way to change a sale, so that no handler can leave out who did it.
	As(by string) domain.SaleCommands
	Sale(id string) (*pb.Sale, error)
	// Purchase answers each purchase, in order. An error covers them all.
	Purchase(saleID string, purchases []*pb.Purchase) ([]*pb.Outcome, error)
	// Submit is Purchase without waiting. It calls done with some of the outcomes at a time, and with the indexes of
	// their purchases. done must not block.
	Submit(saleID string, purchases []*pb.Purchase, done func(indexes []int, outcomes []*pb.Outcome))
	// SubmitStep reads a reservation or moves it on, without waiting. done must not block.
	SubmitStep(step *pb.Step, done func(*pb.Outcome))
	// Together has the commands that submit passes on share a commit. submit must not wait.
	Together(submit func())
	Reservations(saleID string, query *pb.BuyerQuery) (*pb.ReservationPage, error)
	Demand(saleID string) (*pb.Demand, error)
	// CountRefusal adds a purchase that the gateway refused to the sale's demand, without waiting.
	CountRefusal(saleID string, refusal *pb.Refusal)
	// Standing says whether the log is a backup that is being recovered, which EndRecovery ends.
	Standing() standing.Mark
	EndRecovery(ctx context.Context) error
}

// Views answers queries. A *pb.Refusal goes to the caller; any other error is logged and answered as busy.
type Views interface {
	// Stock returns the same pointer until the stock changes. It bounds its own waiting.
	Stock(ctx context.Context, saleID string) (*pb.Stock, error)
	// StockInMemory is Stock without waiting. It is nil for a sale that would have to be loaded.
	StockInMemory(saleID string) *pb.Stock
	// StockOfItems and StockOfItemsInMemory are those two for some items. The first returns last, which may be nil, if
	// that is still right.
	StockOfItems(ctx context.Context, saleID string, items []string, last *pb.Stock) (*pb.Stock, error)
	StockOfItemsInMemory(saleID string, items []string) *pb.Stock
	// Ahead counts the entries before this one in its waiting list.
	Ahead(entry *pb.Reservation) (ahead int64, known bool)
	SearchSales(ctx context.Context, text string, newestFirst bool, cursor string, limit int) (*pb.SalePage, error)
	Orders(ctx context.Context, query *pb.OrderQuery) (*pb.OrderPage, error)
	Payments(ctx context.Context, query *pb.PaymentQuery) (*pb.PaymentPage, error)
	Audit(ctx context.Context, saleID string) (*pb.AuditReport, error)
	Statuses(ctx context.Context) ([]*pb.ProjectionStatus, error)
	Rebuild(ctx context.Context, name string) error
}

// Access says who may call. With no keys the node is open, and serves its own machine only.
type Access struct {
	AdminKeys, ShopKeys, AnalystKeys []string
	// KeyFile has named keys, and is read again when it changes.
	KeyFile string
	// BuyerSecret verifies buyers' tokens. Without it there are no buyers. BuyerSecretPrevious is accepted beside it.
	BuyerSecret, BuyerSecretPrevious string
	// BuyerRate is the requests a second that one buyer may send to this node. 0 is no limit.
	BuyerRate float64
	// TLSCert and TLSKey are PEM files. With them the node speaks HTTPS only.
	TLSCert, TLSKey string
}

// Check is something that /readyz reports on. The node is ready unless a vital one fails.
type Check struct {
	Name  string
	Vital bool
	Run   func(ctx context.Context) error
}

// Config is what a Server needs. Logger and Metrics may be nil.
type Config struct {
	Engine   Engine
	Views    Views
	Webhooks Webhooks
	Log      events.Store
	Access   Access
	Checks   []Check
	Logger   *slog.Logger
	// Metrics takes the gateway's own metrics, and is served at /metrics.
	Metrics *prometheus.Registry
	// NoEventLoop gives every connection a goroutine, as is always so with TLS, and on systems other than Linux.
	NoEventLoop bool
	// IdleTimeout is how long a connection may wait between requests. 0 is DefaultIdleTimeout.
	IdleTimeout time.Duration
}
