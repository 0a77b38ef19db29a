package e2e

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
	"flashsale/test/rig/etcdrig"
	"flashsale/test/rig/pgrig"
)

// stores are where a node keeps its log and its views. An empty URL is the embedded store, in data.
type stores struct{ data, events, views string }

// stacks start their servers, and return a source of empty stores on them.
var stacks = []struct {
	name  string
	start func(*testing.T) func(*testing.T) stores
}{
	{"embedded", func(*testing.T) func(*testing.T) stores { return embedded }},
	{"postgres", func(t *testing.T) func(*testing.T) stores {
		server := pgrig.Start(t)
		return func(t *testing.T) stores {
			database := server.Database(t)
			return stores{events: database, views: database}
		}
	}},
	{"eventstoredb_double", func(t *testing.T) func(*testing.T) stores {
		server := pgrig.Start(t)
		return func(t *testing.T) stores { return stores{events: esdbdouble.Start(t).URL(), views: server.Database(t)} }
	}},
}

func embedded(t *testing.T) stores {
	return stores{data: t.TempDir()}
}

func (s stores) flags() (flags []string) {
	for flag, value := range map[string]string{"--data": s.data, "--events": s.events, "--views": s.views} {
		if value != "" {
			flags = append(flags, flag, value)
		}
	}
	return flags
}

// openViews reaches the views' database behind the node's back.
func (s stores) openViews(t *testing.T) *sql.Conn {
	t.Helper()
	driver, source := "pgx", s.views
	if s.views == "" {
		driver, source = "sqlite", filepath.Join(s.data, "views.db")+"?_pragma=busy_timeout(60000)"
	}
	database, err := sql.Open(driver, source)
	require.NoError(t, err)
	connection, err := database.Conn(context.WithoutCancel(t.Context()))
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, connection.Close())
		require.NoError(t, database.Close())
	})
	return connection
}

// ordersTable is the order table's name in SQL.
func (s stores) ordersTable() string {
	if s.views == "" {
		return "orders"
	}
	return "flashsale_views.orders"
}

// stopViews keeps the projections from writing until resume is called.
func (s stores) stopViews(t *testing.T) (resume func()) {
	t.Helper()
	lock := "BEGIN IMMEDIATE"
	if s.views != "" {
		lock = "BEGIN; LOCK TABLE flashsale_views.orders, flashsale_views.stock IN EXCLUSIVE MODE"
	}
	views := s.openViews(t)
	_, err := views.ExecContext(t.Context(), lock)
	require.NoError(t, err)
	return func() {
		_, err := views.ExecContext(t.Context(), "ROLLBACK")
		require.NoError(t, err)
	}
}

// shop is a running node and a client of it.
type shop struct {
	*rig.Node
	stores stores
	api    *client.Client
	// peers reach the other nodes of its cluster.
	peers []*client.Client
}

func serve(t *testing.T, stores stores, flags ...string) *shop {
	t.Helper()
	node := rig.Serve(t, append(stores.flags(), flags...)...)
	api := client.New(node.URL, "")
	t.Cleanup(api.Close)
	return &shop{Node: node, stores: stores, api: api}
}

// serveThree returns one node of a cluster of three, once they share the actors.
func serveThree(t *testing.T, postgres *pgrig.Server, etcd *etcdrig.Server, flags ...string) *shop {
	t.Helper()
	nodes := serveCluster(t, postgres, etcd, flags...)
	nodes[0].peers = []*client.Client{nodes[1].api, nodes[2].api}
	return nodes[0]
}

// serveCluster returns all three.
func serveCluster(t *testing.T, postgres *pgrig.Server, etcd *etcdrig.Server, flags ...string) []*shop {
	t.Helper()
	return serveClusterOn(t, postgres.Database(t), etcd, flags...)
}

func serveClusterOn(t *testing.T, database string, etcd *etcdrig.Server, flags ...string) []*shop {
	t.Helper()
	return serveClusterWithKey(t, database, etcd, "", flags...)
}

// serveClusterWithKey gives the nodes' clients an admin's key, for flags that set keys.
func serveClusterWithKey(t *testing.T, database string, etcd *etcdrig.Server, key string, flags ...string) (nodes []*shop) {
	t.Helper()
	name := rand.Text()
	for range 3 {
		nodes = append(nodes, serve(t, stores{events: database, views: database},
			append([]string{"--etcd", etcd.Address, "--cluster-name", name, "--cluster-listen", rig.FreeAddress(t)}, flags...)...))
	}
	for _, node := range nodes {
		node.api = client.New(node.URL, key)
		t.Cleanup(node.api.Close)
		rig.Await(t, "the cluster to form", func() error {
			metrics, err := node.api.Metrics(t.Context())
			return cmp.Or(err, want(true, strings.Contains(metrics, "\nflashsale_cluster_owners 3\n")))
		})
	}
	return nodes
}

// run runs a command to its end, and returns its exit code and all that it printed.
func run(t *testing.T, args ...string) (int, string) {
	t.Helper()
	process := rig.Start(t, rig.Command(t, args...))
	rig.Await(t, "flashsale "+args[0]+" to exit", func() error { return want(true, process.Exited()) })
	return process.Wait(), process.Output()
}
