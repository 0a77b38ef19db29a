//go:build linux

package chaos

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
	"flashsale/test/rig/etcdrig"
	"flashsale/test/rig/hookrig"
	"flashsale/test/rig/kafkarig"
	"flashsale/test/rig/pgrig"
	"flashsale/test/rig/proxy"
)

// site is nodes and their servers. The servers that a stack lacks are nil.
type site struct {
	t        *testing.T
	nodes    []*node
	disk     rig.Disk
	postgres *pgrig.Server
	standby  *pgrig.Standby
	etcd     etcdrig.Cluster
	kafka    kafkarig.Cluster
	esdb     *esdbdouble.Double
	receiver *hookrig.Receiver
	// log names the event log to flashsale copy.
	log string
	// released is set while the nodes run the released binary.
	released bool
	// lossy is set if a fault may make the log lose what it has acknowledged.
	lossy bool

	crowd *crowd
	drop  *drop
	// draws and catalogues have one sale for each fault.
	draws      []*draw
	catalogues []*catalogue
	recoveries sync.WaitGroup
	// losses are the times at which the log may have lost what it acknowledged.
	losses spans
}

type node struct {
	*rig.Node
	// api is the checker's own way in. Buyers come through front.
	api                       *client.Client
	front, fromPeers, toStore *proxy.Proxy
	toEtcd                    []*proxy.Proxy
}

func newSite(t *testing.T) *site {
	return &site{t: t, receiver: hookrig.Start(t)}
}

func (s *site) serve(n *node, flags ...string) {
	serve := rig.Serve
	if s.released {
		serve = rig.Format2.Serve
	}
	n.Node = serve(s.t, append(flags, "--webhook", s.receiver.URL, "--webhook-secret", hookrig.Secret,
		"--buyer-secret", rig.BuyerSecret, "--buyer-rate", "0")...)
	n.api, n.front = client.New(n.URL, ""), proxy.Start(s.t, strings.TrimPrefix(n.URL, "http://"))
	s.t.Cleanup(n.api.Close)
	s.nodes = append(s.nodes, n)
}

// gateways are the buyers' ways in.
func (s *site) gateways() (all []*client.Client) {
	for _, n := range s.nodes {
		all = append(all, client.New("http://"+n.front.Address, ""))
		s.t.Cleanup(all[len(all)-1].Close)
	}
	return all
}

func embeddedSite(t *testing.T) *site {
	s := newSite(t)
	s.log = t.TempDir()
	s.serve(new(node), "--data", s.log)
	return s
}

func smallDiskSite(t *testing.T) *site {
	s := newSite(t)
	s.disk = rig.MountDisk(t, 256<<20+*faults<<18) // A long run also stores many catalogues.
	s.log = s.disk.Folder
	s.serve(new(node), "--data", s.log)
	return s
}

func doubleSite(t *testing.T) *site {
	s := newSite(t)
	s.esdb, s.postgres = esdbdouble.StartCluster(t, 3), pgrig.Start(t)
	s.log = s.esdb.URL()
	s.serve(new(node), "--events", s.log, "--views", s.postgres.Database(t))
	return s
}

// replicatedSite starts on the released binary, if that can be built.
func replicatedSite(t *testing.T) *site {
	s := newSite(t)
	s.released, s.etcd, s.kafka = rig.Format2.InHistory(), etcdrig.StartCluster(t, 3), kafkarig.StartCluster(t)
	s.serveCluster("--kafka", strings.Join(s.kafka.Addresses(), ","))
	s.postgres.MakeSynchronous(t)
	return s
}

func asynchronousSite(t *testing.T) *site {
	s := newSite(t)
	s.etcd, s.lossy = etcdrig.StartCluster(t, 1), true
	s.serveCluster()
	return s
}

func (s *site) serveCluster(flags ...string) {
	t := s.t
	s.postgres = pgrig.Start(t)
	s.postgres.Set(t, "wal_keep_size", "64MB") // The standby has no slot, and must outlast a restart of its primary.
	database, err := url.Parse(s.postgres.Database(t))
	require.NoError(t, err)
	s.standby = s.postgres.StartStandby(t)
	for range 3 {
		listen := rig.FreeAddress(t)
		n := &node{fromPeers: proxy.Start(t, listen), toStore: proxy.Start(t, s.postgres.Address)}
		var members []string
		for i, member := range s.etcd {
			n.toEtcd = append(n.toEtcd, proxy.Start(t, member.Address))
			members = append(members, n.toEtcd[i].Address)
		}
		database.Host = n.toStore.Address
		s.log = database.String()
		s.serve(n, append([]string{
			"--events", database.String(), "--views", database.String(),
			"--etcd", strings.Join(members, ","), "--cluster-listen", listen, "--cluster-advertise", n.fromPeers.Address,
		}, flags...)...)
	}
}

// upgrade stops every node and starts them on this release, while the crowd buys.
func (s *site) upgrade() {
	s.crowd.awaitSales(s.t)
	for _, n := range s.nodes {
		n.Signal(syscall.SIGTERM)
		require.Zero(s.t, n.Wait())
	}
	for _, n := range s.nodes {
		n.RestartCurrent(s.t)
	}
	s.released = false
	s.awaitWhole()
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
