//go:build unix

package cluster_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/etcdrig"
	"flashsale/test/rig/pgrig"
	"flashsale/test/rig/proxy"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for leases, so more of them fit than there are cores. The command line overrides this.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	m.Run()
}

// site is node processes on a real etcd and a real Postgres.
type site struct {
	t        testing.TB
	etcd     *etcdrig.Server
	postgres *pgrig.Server
	database string

	mu    sync.Mutex
	nodes []*node
}

type node struct {
	*rig.Node
	api *client.Client
	// inbound carries what its peers send it, and toEtcd what it asks etcd.
	inbound, toEtcd *proxy.Proxy
	// toPostgres is nil unless the node was added behind a proxy of its own.
	toPostgres *proxy.Proxy
}

func newSite(t testing.TB, nodes int, etcdFlags ...string) *site {
	return newSiteOn(t, etcdrig.Start, nodes, etcdFlags...)
}

func newSiteOn(t testing.TB, startEtcd func(testing.TB, ...string) *etcdrig.Server, nodes int, etcdFlags ...string) *site {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	s := &site{t: t, etcd: startEtcd(t, etcdFlags...), postgres: pgrig.Start(t)}
	s.database = s.postgres.Database(t)
	for range nodes {
		s.add()
	}
	s.awaitOwners(nodes, s.all()...)
	return s
}

// flags are those of one more node: the given pairs, and defaults for what they leave out.
func (s *site) flags(given ...string) []string {
	for _, pair := range [][]string{
		{"--events", s.database}, {"--views", s.database}, {"--etcd", s.etcd.Address}, {"--cluster-listen", "127.0.0.1:0"},
	} {
		if !slices.Contains(given, pair[0]) {
			given = slices.Concat(given, pair)
		}
	}
	return given
}

func (s *site) add(flags ...string) *node {
	return s.addWith(rig.Serve, flags...)
}

// addBehindProxy adds a node whose way to Postgres can be broken or redirected.
func (s *site) addBehindProxy() *node {
	toPostgres := proxy.Start(s.t, s.postgres.Address)
	url := strings.Replace(s.database, s.postgres.Address, toPostgres.Address, 1)
	n := s.add("--events", url, "--views", url)
	n.toPostgres = toPostgres
	return n
}

func newProxiedSite(t testing.TB, nodes int) *site {
	s := newSite(t, 0)
	for range nodes {
		s.addBehindProxy()
	}
	s.awaitOwners(nodes, s.all()...)
	return s
}

func (s *site) addWith(serve func(testing.TB, ...string) *rig.Node, flags ...string) *node {
	listen := rig.FreeAddress(s.t)
	n := &node{inbound: proxy.Start(s.t, listen), toEtcd: proxy.Start(s.t, s.etcd.Address)}
	flags = slices.Concat(flags, []string{"--etcd", n.toEtcd.Address, "--cluster-listen", listen, "--cluster-advertise", n.inbound.Address})
	n.Node = serve(s.t, s.flags(flags...)...)
	n.api = client.New(n.URL, "")
	s.t.Cleanup(n.api.Close)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes = append(s.nodes, n)
	return n
}

func (s *site) all() []*node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.nodes)
}

// refused starts a node that must fail, and returns what it printed.
func (s *site) refused(flags ...string) string {
	p := rig.Start(s.t, rig.Command(s.t, append([]string{"serve", "--listen", "127.0.0.1:0"}, s.flags(flags...)...)...))
	return awaitExit(s.t, p, 1)
}

func awaitExit(t testing.TB, p *rig.Process, code int) (output string) {
	t.Helper()
	rig.Await(t, "the node to exit", func() error { return equal(true, p.Exited()) })
	require.Equal(t, code, p.Wait(), p.Output())
	require.NotContains(t, p.Output(), "goroutine ")
	return p.Output()
}

func (n *node) stop(t testing.TB) {
	n.Signal(syscall.SIGTERM)
	awaitExit(t, n.Process, 0)
}

// metric is -1 if the node does not answer.
func (n *node) metric(ctx context.Context, name string) float64 {
	text, _ := n.api.Metrics(ctx)
	for line := range strings.Lines(text) {
		if digits, ok := strings.CutPrefix(strings.TrimSpace(line), "flashsale_cluster_"+name+" "); ok {
			value, _ := strconv.ParseFloat(digits, 64)
			return value
		}
	}
	return -1
}

func (s *site) awaitMetric(name string, want int, nodes ...*node) {
	s.t.Helper()
	for _, n := range nodes {
		rig.Await(s.t, name+" on "+n.URL, func() error { return equal(float64(want), n.metric(s.t.Context(), name)) })
	}
}

func (s *site) awaitOwners(want int, nodes ...*node) {
	s.t.Helper()
	s.awaitMetric("owners", want, nodes...)
}

func (n *node) awaitLog(t testing.TB, text string) {
	t.Helper()
	rig.Await(t, "the node to log "+text, func() error { return equal(true, strings.Contains(n.Output(), text)) })
}

func equal[T comparable](want, got T) error {
	if got != want {
		return fmt.Errorf("got %v, not %v", got, want)
	}
	return nil
}
