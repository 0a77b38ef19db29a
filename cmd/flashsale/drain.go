package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"flashsale/cmd/flashsale/node"
)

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
