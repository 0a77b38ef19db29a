//go:build linux

package chaos

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/internal/client"
	"flashsale/internal/testing/rig"
	"flashsale/internal/testing/rig/esdbdouble"
	"flashsale/internal/testing/rig/etcdrig"
	"flashsale/internal/testing/rig/kafkarig"
	"flashsale/internal/testing/rig/pgrig"
	"flashsale/internal/testing/rig/proxy"
)

// site is nodes and their servers. The servers that a stack lacks are nil.
type site struct {
	t        *testing.T
	nodes    []*node
	postgres *pgrig.Server
	etcd     *etcdrig.Server
	kafka    *kafkarig.Broker
	esdb     *esdbdouble.Double
	crowd    *crowd
}

type node struct {
	*rig.Node
	// api is the checker's own way in. Buyers come through front.
	api                               *client.Client
	front, fromPeers, toEtcd, toStore *proxy.Proxy
}

func (s *site) serve(n *node, flags ...string) {
	n.Node = rig.Serve(s.t, flags...)
	n.api, n.front = client.New(n.URL, ""), proxy.Start(s.t, strings.TrimPrefix(n.URL, "http://"))
	s.t.Cleanup(n.api.Close)
	s.nodes = append(s.nodes, n)
}

func embeddedSite(t *testing.T) *site {
	s := &site{t: t}
	s.serve(new(node), "--data", t.TempDir())
	return s
}

func doubleSite(t *testing.T) *site {
	s := &site{t: t, esdb: esdbdouble.Start(t), postgres: pgrig.Start(t)}
	s.serve(new(node), "--events", s.esdb.URL(), "--views", s.postgres.Database(t))
	return s
}

func clusterSite(t *testing.T) *site {
	s := &site{t: t, postgres: pgrig.Start(t), etcd: etcdrig.Start(t), kafka: kafkarig.Start(t)}
	database, err := url.Parse(s.postgres.Database(t))
	require.NoError(t, err)
	for range 3 {
		listen := rig.FreeAddress(t)
		n := &node{fromPeers: proxy.Start(t, listen), toEtcd: proxy.Start(t, s.etcd.Address), toStore: proxy.Start(t, s.postgres.Address)}
		database.Host = n.toStore.Address
		s.serve(n, "--events", database.String(), "--views", database.String(), "--kafka", s.kafka.Address,
			"--etcd", n.toEtcd.Address, "--cluster-listen", listen, "--cluster-advertise", n.fromPeers.Address)
	}
	return s
}

// awaitWhole does a supervisor's job until every node is ready and has its share of the actors.
func (s *site) awaitWhole() {
	s.t.Helper()
	rig.Await(s.t, "every node to be back", func() (err error) {
		for _, n := range s.nodes {
			if n.Exited() {
				require.NotContains(s.t, n.Output(), "goroutine ", "a node crashed")
				n.Restart(s.t)
			}
			err = errors.Join(err, n.api.Ready(s.t.Context()))
			if s.etcd != nil {
				err = errors.Join(err, s.hasMetric(n, "flashsale_cluster_owners 3"))
			}
		}
		return err
	})
}

func (s *site) hasMetric(n *node, line string) error {
	ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Second)
	defer cancel()
	metrics, err := n.api.Metrics(ctx)
	if err == nil && !strings.Contains(metrics, "\n"+line+"\n") {
		err = errors.New(n.URL + " does not show " + line)
	}
	return err
}

func await(t *testing.T, what string, met func() bool) {
	t.Helper()
	rig.Await(t, what, func() error {
		if !met() {
			return errors.New("not yet")
		}
		return nil
	})
}
