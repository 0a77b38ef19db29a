package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"flashsale/actors/cluster"
	"flashsale/cmd/flashsale/node"
	"flashsale/gateway"
	"flashsale/internal/kafka"
)

type serveCommand struct {
	Listen    string     `default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Where the gateway listens (default: ${default})."`
	Data      string     `default:"./flashsale-data" placeholder:"FOLDER" help:"Folder of the embedded stores (default: ${default})."`
	Events    string     `placeholder:"URL" help:"Event log to use in place of the embedded one: esdb://, kurrentdb://, either with +discover, or postgres://."`
	Views     string     `placeholder:"URL" help:"Database for the order table and the stock view in place of the embedded one: postgres://."`
	LogFormat string     `default:"text" enum:"text,json" help:"Log as text or json."`
	LogLevel  slog.Level `default:"info" placeholder:"LEVEL" help:"Log from debug, info, warn or error up (default: ${default})."`

	DrainTime *time.Duration `placeholder:"TIME" help:"How long to go on answering after SIGTERM, with /readyz failing; 0 skips it (default: 2s, or 5s in a cluster)."`

	IdleTimeout *time.Duration `placeholder:"TIME" help:"Close a connection that is idle this long; keep it above your load balancer's (default: 16m)."`

	NoEventLoop bool `help:"Give every connection a goroutine, as with TLS and on systems other than Linux."`

	Retain retention `placeholder:"TIME" help:"Purge each sale this long after its end, such as 90d or 36h, once it has no hold and no charge to return. Without it, sales are kept."`

	BeaconURL []string `name:"beacon-url" default:"https://api.drand.sh,https://api2.drand.sh,https://api3.drand.sh,https://drand.cloudflare.com" placeholder:"URL" help:"Relays for draws by beacon, asked only when one is due; none asks nobody (default: drand's public relays)."`

	Recover        bool   `help:"Begin a recovery, for a log that was restored by other means than copy: sell nothing until flashsale recover --done."`
	KeepHoldsUntil moment `placeholder:"TIME" help:"Let no hold expire before this time, at most 24 hours ahead, so that late payments find their holds."`

	Access   accessFlags  `embed:"" group:"Access (set secrets through their variables, which other users cannot read)"`
	Webhooks webhookFlags `embed:"" group:"Webhooks"`
	Kafka    kafkaFlags   `embed:"" group:"Kafka"`
	Cluster  clusterFlags `embed:"" group:"Cluster"`
}

type accessFlags struct {
	AdminKeys           []string `placeholder:"KEY" help:"Keys that may do everything."`
	ShopKeys            []string `placeholder:"KEY" help:"Keys for reservations and orders."`
	AnalystKeys         []string `placeholder:"KEY" help:"Keys for events, orders, audits and metrics."`
	KeyFile             string   `name:"keys" placeholder:"FILE" help:"Named keys, as lines of ROLE NAME KEY. It is read again when it changes."`
	BuyerSecret         string   `placeholder:"SECRET" help:"HMAC secret of buyers' tokens."`
	BuyerSecretPrevious string   `placeholder:"SECRET" help:"The secret before it, which is accepted too while you rotate."`
	BuyerRate           float64  `default:"10" placeholder:"N" help:"Requests a second for each buyer with a token; 0 is no limit (default: ${default})."`
	TLSCert             string   `name:"tls-cert" placeholder:"FILE" help:"Serve HTTPS with this certificate."`
	TLSKey              string   `name:"tls-key" placeholder:"FILE" help:"Its private key."`
}

type webhookFlags struct {
	URLs    []string `name:"webhook" sep:"none" placeholder:"URL" help:"Post events to this URL; repeat it for more."`
	Secrets []string `name:"webhook-secret" placeholder:"SECRET" help:"Secrets (whsec_...) that sign each delivery; set them through the variable."`
	Types   []string `name:"webhook-types" placeholder:"TYPE" help:"Post only events of these types."`
}

type kafkaFlags struct {
	Kafka         []string `placeholder:"BROKER" help:"Publish events to these brokers, and take payments from them."`
	KafkaTLS      bool     `name:"kafka-tls" help:"Connect with TLS."`
	KafkaCA       string   `name:"kafka-ca" placeholder:"FILE" help:"Trust this authority in place of the system's."`
	KafkaCert     string   `placeholder:"FILE" help:"Client certificate."`
	KafkaKey      string   `placeholder:"FILE" help:"Its private key."`
	KafkaSASL     string   `name:"kafka-sasl" placeholder:"MECHANISM" help:"PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512."`
	KafkaUser     string   `placeholder:"NAME" help:"SASL user."`
	KafkaPassword string   `placeholder:"SECRET" help:"SASL password."`
}

type clusterFlags struct {
	Etcd             []string      `placeholder:"ENDPOINT" help:"Join the cluster whose members are listed in this etcd."`
	EtcdCA           string        `name:"etcd-ca" placeholder:"FILE" help:"Trust this authority for etcd."`
	EtcdCert         string        `placeholder:"FILE" help:"Client certificate for etcd."`
	EtcdKey          string        `placeholder:"FILE" help:"Its private key."`
	EtcdUser         string        `placeholder:"NAME" help:"etcd user."`
	EtcdPassword     string        `placeholder:"SECRET" help:"etcd password."`
	ClusterListen    string        `placeholder:"HOST:PORT" help:"Where this node listens for its peers."`
	ClusterAdvertise string        `placeholder:"HOST:PORT" help:"Where its peers reach it, if that differs."`
	ClusterName      string        `default:"flashsale" placeholder:"NAME" help:"Tells apart clusters that share an etcd (default: ${default})."`
	ClusterLease     time.Duration `default:"3s" placeholder:"TIME" help:"How long a silent node keeps its segments (default: ${default})."`
	ClusterCert      string        `placeholder:"FILE" help:"This node's certificate, for mutual TLS."`
	ClusterKey       string        `placeholder:"FILE" help:"Its private key."`
	ClusterCA        string        `name:"cluster-ca" placeholder:"FILE" help:"The authority that signs every node's certificate."`
	ClusterInsecure  bool          `help:"Talk to peers without TLS, also beyond loopback."`
}

func (c *serveCommand) Run(ctx context.Context) error {
	idleTimeout := *cmp.Or(c.IdleTimeout, new(gateway.DefaultIdleTimeout))
	if idleTimeout < time.Second {
		return errors.New("--idle-timeout must be at least 1s")
	}
	logger := c.logger()
	return runNode(ctx, node.Config{
		Listen:  c.Listen,
		Data:    c.Data,
		Events:  c.Events,
		Views:   c.Views,
		Access:  gateway.Access(c.Access),
		Kafka:   c.Kafka.settings(),
		Cluster: c.Cluster.config(),
		Logger:  logger,

		Recover:        c.Recover,
		KeepHoldsUntil: c.KeepHoldsUntil.at,
		Retain:         c.Retain.span,
		BeaconURLs:     c.beaconURLs(),
		NoEventLoop:    c.NoEventLoop,
		IdleTimeout:    idleTimeout,
		Webhooks:       node.WebhookSettings(c.Webhooks),
	}, c.drainTime())
}

func (c *serveCommand) beaconURLs() []string {
	if slices.Equal(c.BeaconURL, []string{"none"}) {
		return nil
	}
	return c.BeaconURL
}

func (c *serveCommand) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func (f kafkaFlags) settings() kafka.Settings {
	return kafka.Settings{
		Brokers: f.Kafka,
		TLS:     f.KafkaTLS, CAFile: f.KafkaCA, CertFile: f.KafkaCert, KeyFile: f.KafkaKey,
		SASLMechanism: f.KafkaSASL, SASLUser: f.KafkaUser, SASLPassword: f.KafkaPassword,
	}
}

func (f clusterFlags) config() cluster.Config {
	return cluster.Config{
		Etcd:       f.Etcd,
		EtcdCAFile: f.EtcdCA, EtcdCertFile: f.EtcdCert, EtcdKeyFile: f.EtcdKey,
		EtcdUser: f.EtcdUser, EtcdPassword: f.EtcdPassword,
		Listen: f.ClusterListen, Advertise: f.ClusterAdvertise, Name: f.ClusterName, Lease: f.ClusterLease,
		CertFile: f.ClusterCert, KeyFile: f.ClusterKey, CAFile: f.ClusterCA, Insecure: f.ClusterInsecure,
	}
}

// The default drain times. A cluster has a load balancer, which needs a few failed checks to notice.
const (
	drainTimeAlone     = 2 * time.Second
	drainTimeInCluster = 5 * time.Second
)

func (c *serveCommand) drainTime() time.Duration {
	switch {
	case c.DrainTime != nil:
		return *c.DrainTime
	case len(c.Cluster.Etcd) > 0:
		return drainTimeInCluster
	default:
		return drainTimeAlone
	}
}

// runNode starts a node, and closes it after a signal or a fatal error.
func runNode(ctx context.Context, config node.Config, drainTime time.Duration) error {
	if drainTime < 0 {
		return errors.New("--drain-time cannot be negative")
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, stopSignals...)
	defer signal.Stop(signals)
	// While the node starts or closes, a second signal ends the process, as in any other command.
	keepSignals := context.AfterFunc(ctx, func() { signal.Stop(signals) })
	n, err := node.Start(ctx, config)
	if err != nil {
		return err
	}
	if keepSignals() {
		config.Logger.Info("serving", "url", n.URL())
		err = serveAndDrain(n, signals, drainTime, config.Logger)
		signal.Stop(signals)
	}
	config.Logger.Info("stopping")
	return errors.Join(err, n.Close())
}

func serveAndDrain(n *node.Node, signals <-chan os.Signal, drainTime time.Duration, logger *slog.Logger) error {
	select {
	case err := <-n.Failed():
		return err
	case first := <-signals:
		if first != syscall.SIGTERM || drainTime == 0 {
			return nil
		}
	}
	n.Drain()
	logger.Info("draining", "time", drainTime.String())
	select {
	case err := <-n.Failed():
		return err
	case <-signals:
	case <-time.After(drainTime):
	}
	return nil
}

// retention is a duration that may also be whole days. It is never 0, which could mean at once as well as never.
type retention struct{ span time.Duration }

func (r *retention) UnmarshalText(text []byte) (err error) {
	written := strings.TrimSpace(string(text))
	if written == "" { // A variable that is set and empty.
		return nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(written, "d"), 10, 16); err == nil && strings.HasSuffix(written, "d") {
		written = fmt.Sprint(24*days, "h")
	}
	if r.span, err = time.ParseDuration(written); err != nil || r.span <= 0 {
		return fmt.Errorf("%q is not a time above zero, such as 90d or 36h; to keep sales, leave it out", text)
	}
	return nil
}
