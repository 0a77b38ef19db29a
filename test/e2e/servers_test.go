package e2e

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
	"flashsale/test/rig/etcdrig"
	"flashsale/test/rig/hookrig"
	"flashsale/test/rig/pgrig"
)

func TestAnIdleNodeIsNotReadyWhileItsSynchronousStandbyIsAway(t *testing.T) {
	t.Parallel()
	server := pgrig.Start(t)
	database, standby := server.Database(t), server.StartStandby(t)
	server.MakeSynchronous(t)
	server.Set(t, "synchronous_commit", "local")
	nodes := []*shop{serve(t, stores{events: database, views: database}), serve(t, stores{events: database, views: database})}

	standby.Replication.Stall() // Postgres goes on listing it for a minute.
	for _, node := range nodes {
		rig.Await(t, "/readyz to fail", func() error {
			return want(true, strings.Contains(fmt.Sprint(node.api.Ready(t.Context())), "failing: log_writes"))
		})
	}
	standby.Replication.Heal()
	for _, node := range nodes {
		rig.Await(t, "/readyz to pass", func() error { return node.api.Ready(t.Context()) })
	}
}

// launch starts a node without waiting for it.
func launch(t *testing.T, environment []string, flags ...string) *shop {
	address := rig.FreeAddress(t)
	cmd := rig.Command(t, append([]string{"serve", "--listen", address}, flags...)...)
	cmd.Env = append(cmd.Env, environment...)
	s := &shop{Node: &rig.Node{Process: rig.Start(t, cmd), URL: "http://" + address}, api: client.New("http://"+address, "")}
	t.Cleanup(s.api.Close)
	return s
}

func (s *shop) awaitReady(t *testing.T) {
	t.Helper()
	rig.Await(t, "the node to be ready", func() error {
		require.False(t, s.Exited(), "the node exited")
		return s.api.Ready(t.Context())
	})
}

func TestThreeNodesStartTogetherBehindAPoolOfTwo(t *testing.T) {
	t.Parallel()
	server, etcd := pgrig.Start(t), etcdrig.Start(t)
	bouncer := pgrig.StartBouncer(t, server, 2)
	pooled := bouncer.URL(server.Database(t))
	var nodes []*shop
	for range 3 {
		nodes = append(nodes, launch(t, nil, "--events", pooled, "--views", pooled, "--etcd", etcd.Address, "--cluster-listen", "127.0.0.1:0"))
	}
	for _, node := range nodes {
		node.awaitReady(t)
	}
	s := nodes[0].sale(t, "drop")
	s.open(client.Terms{Stock: 10})
	require.Equal(t, map[string]int{"": 10, "sold_out": 2}, tally(atOnce(12, func(i int) error { return s.tryOne(buyer(i)) })))
	s.requireSound()
	for _, command := range [][]string{
		{"rebuild", "--url", nodes[1].URL}, {"copy", "--from", pooled, "--to", bouncer.URL(server.Database(t))},
	} {
		code, output := run(t, command...)
		require.Zero(t, code, output)
	}
}

func TestAPurgeLeavesFilesWithAutoVacuumSound(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"INCREMENTAL", "FULL"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			shop := serve(t, embedded(t))
			onBothFiles := func(statements string) {
				shop.Signal(syscall.SIGTERM)
				require.Zero(t, shop.Wait())
				for _, name := range []string{"events.db", "views.db"} {
					db, err := sql.Open("sqlite", filepath.Join(shop.stores.data, name))
					require.NoError(t, err)
					_, err = db.Exec(statements)
					require.NoError(t, err)
					var verdict string
					require.NoError(t, db.QueryRow("PRAGMA integrity_check(1)").Scan(&verdict))
					require.Equal(t, "ok", verdict, name)
					require.NoError(t, db.Close())
				}
			}
			// Small pages give a small file several pointer maps.
			onBothFiles("PRAGMA journal_mode = DELETE; PRAGMA page_size = 2048; PRAGMA auto_vacuum = " + mode + "; VACUUM;")
			shop.Restart(t)
			old, kept := shop.sale(t, "old"), shop.sale(t, "kept")
			old.open(client.Terms{Stock: 4000})
			kept.open(client.Terms{Stock: 100})
			old.sellOutright(4000, kept)
			old.end()
			require.NoError(t, shop.api.Purge(t.Context(), old.id))
			old.awaitOnlyPurge()
			awaitForgotten(t, shop.stores.data)
			kept.requireSound()
			onBothFiles("SELECT 1")
		})
	}
}

func TestOnlyWebhooksGoThroughHTTPSProxy(t *testing.T) {
	t.Parallel()
	var mutex sync.Mutex
	var asked []string
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		asked = slices.Compact(append(asked, strings.ToLower(r.Host)))
		w.WriteHeader(http.StatusForbidden)
	}))
	defer proxy.Close()
	// Go exempts loopback from proxies, but not under this spelling.
	byName := strings.NewReplacer("127.0.0.1", "LOCALHOST").Replace
	receiver := byName(rig.FreeAddress(t))
	flags := []string{
		"--events", byName(esdbdouble.Start(t).URL()), "--views", byName(pgrig.Database(t)), "--etcd", byName(etcdrig.Start(t).Address),
		"--webhook", "https://" + receiver, "--webhook-secret", hookrig.Secret,
	}
	var nodes []*shop
	for range 2 {
		node := launch(t, []string{"HTTPS_PROXY=" + proxy.URL, "HTTP_PROXY=" + proxy.URL, "ALL_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="},
			append(flags, "--cluster-listen", byName(rig.FreeAddress(t)))...)
		node.awaitReady(t)
		nodes = append(nodes, node)
	}
	s := nodes[1].sale(t, "drop")
	s.open(client.Terms{Stock: 1})
	s.hold("ann")
	rig.Await(t, "a delivery, and nothing else, to come to the proxy", func() error {
		mutex.Lock()
		defer mutex.Unlock()
		return want([]string{strings.ToLower(receiver)}, asked)
	})
}
