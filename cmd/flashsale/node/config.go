package node

import (
	"errors"
	"log/slog"
	"time"

	"flashsale/actors/cluster"
	"flashsale/actors/drand"
	"flashsale/events"
	"flashsale/gateway"
	"flashsale/internal/beacon"
	"flashsale/internal/kafka"
)

// Config says what a node runs on.
type Config struct {
	Listen string
	// Data is the folder of the embedded stores.
	Data string
	// Events and Views are URLs, or empty for the embedded stores.
	Events, Views string
	Access        gateway.Access
	Webhooks      WebhookSettings
	// Kafka is used if it has brokers, and Cluster if it has etcd endpoints.
	Kafka   kafka.Settings
	Cluster cluster.Config
	Logger  *slog.Logger
	// Recover marks the log as a backup, which is then recovering for every node.
	Recover bool
	// KeepHoldsUntil holds back expiry; see actors.Config.
	KeepHoldsUntil time.Time
	// Retain is how long after its end a sale is purged. Without it none is.
	Retain time.Duration
	// BeaconURLs are drand's relays. Without any, a draw by beacon waits until its signature is posted.
	BeaconURLs []string
	// NoEventLoop and IdleTimeout are gateway.Config's.
	NoEventLoop bool
	IdleTimeout time.Duration
}

func (c Config) clustered() bool { return len(c.Cluster.Etcd) > 0 }

func (c Config) usesKafka() bool { return len(c.Kafka.Brokers) > 0 }

func (c Config) usesFolder() bool { return c.Events == "" || c.Views == "" }

// check finds the mistakes that show without a server, and changes nothing.
func (c Config) check() error {
	switch {
	case c.Events != "" && !isURL(c.Events):
		return errors.New("--events must begin with " + logSchemes + "; --data names the embedded log's folder")
	case c.Views != "" && !isPostgres(c.Views):
		return errors.New("--views must begin with postgres://")
	case c.usesFolder() && (isURL(c.Data) || meantForAServer(c.Data)):
		return errors.New("--data is a folder; --events and --views take URLs. If it is one, begin it with ./")
	case c.clustered() && c.usesFolder():
		return errors.New("a cluster needs shared stores: with --etcd, give --events and --views")
	case time.Until(c.KeepHoldsUntil) > 24*time.Hour:
		return errors.New("--keep-holds-until may be at most 24 hours ahead, since a hold that has been kept cannot be shortened")
	case c.Retain < 0:
		return errors.New("--retain must be above zero")
	case c.clustered() != (c.Cluster.Listen != ""):
		return errors.New("--etcd and --cluster-listen go together")
	}
	if time.Now().Before(c.KeepHoldsUntil) {
		c.Logger.Warn("expiry is held back", "until", events.FormatTime(c.KeepHoldsUntil))
	}
	if c.usesKafka() {
		if err := c.Kafka.Check(); err != nil {
			return err
		}
	}
	if c.clustered() {
		if _, err := cluster.New(c.Cluster); err != nil { // It only reads its files.
			return err
		}
	}
	if _, err := drand.New(beacon.Quicknet(), c.BeaconURLs); err != nil {
		return err
	}
	return c.Webhooks.Check()
}
