package node_test

import (
	"bytes"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/actors/cluster"
	"flashsale/cmd/flashsale/node"
	"flashsale/internal/kafka"
	"flashsale/test/rig"
)

func TestAMistakeShowsBeforeAnythingIsCreatedOrJoined(t *testing.T) {
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	// Nothing listens there, so a node that went on would fail with another error.
	unused := rig.FreeAddress(t)
	clustered := func(c *node.Config) {
		c.Events, c.Views = "postgres://"+unused+"/sales", "postgres://"+unused+"/sales"
		c.Cluster = cluster.Config{Etcd: []string{unused}, Listen: rig.FreeAddress(t)}
	}
	for named, mistake := range map[string]func(*node.Config){
		taken.Addr().String():       func(c *node.Config) { c.Listen = taken.Addr().String() },
		"with no keys":              func(c *node.Config) { c.Listen = "0.0.0.0:0" },
		"--admin-keys is set, but":  func(c *node.Config) { c.Access.AdminKeys = []string{"", " "} },
		"--shop-keys is set, but":   func(c *node.Config) { c.Access.ShopKeys = []string{""} },
		"is under 16 bytes":         func(c *node.Config) { c.Access.AdminKeys = []string{"a"} },
		"the key file no.txt":       func(c *node.Config) { c.Access.KeyFile = "no.txt" },
		"buyer rate":                func(c *node.Config) { c.Access.BuyerRate = -1 },
		"load the TLS certificate":  func(c *node.Config) { c.Access.TLSCert, c.Access.TLSKey = "no.pem", "no.key" },
		"the CA file for Kafka":     func(c *node.Config) { c.Kafka = kafka.Settings{Brokers: []string{unused}, CAFile: "no.pem"} },
		"--data is a folder":        func(c *node.Config) { c.Data = "host=db password=hunter2" },
		"both a certificate and a ": func(c *node.Config) { clustered(c); c.Access.TLSCert = "no.pem" },
		"no-etcd.pem":               func(c *node.Config) { clustered(c); c.Cluster.EtcdCAFile = "no-etcd.pem" },
	} {
		t.Chdir(t.TempDir())
		config := node.Config{Listen: "127.0.0.1:0", Data: "data"}
		mistake(&config)
		_, err := node.Start(t.Context(), config)
		require.ErrorContains(t, err, named)
		requireNothingCreated(t)
	}
}

func requireNothingCreated(t *testing.T) {
	t.Helper()
	created, err := os.ReadDir(".")
	require.NoError(t, err)
	require.Empty(t, created)
}

func TestAFailedStartFreesThePort(t *testing.T) {
	config := node.Config{Listen: rig.FreeAddress(t), Data: t.TempDir(), Events: "nosuch://"}
	_, err := node.Start(t.Context(), config)
	require.ErrorContains(t, err, "an event log's URL")
	config.Events = ""
	n, err := node.Start(t.Context(), config)
	require.NoError(t, err)
	defer n.Close()

	_, err = node.Start(t.Context(), config)
	require.ErrorContains(t, err, "in use by another flashsale serve", "the same command twice is told more than that the port is taken")
}

func TestKeysWithoutAnAdminKeyGetAWarning(t *testing.T) {
	for warnings, adminKeys := range [][]string{{"", "the-key-of-the-admin"}, nil} {
		var logged bytes.Buffer
		config := node.Config{Listen: "127.0.0.1:0", Data: t.TempDir(), Logger: slog.New(slog.NewTextHandler(&logged, nil))}
		config.Access.AdminKeys, config.Access.ShopKeys = adminKeys, []string{"the-key-of-the-till"}
		n, err := node.Start(t.Context(), config)
		require.NoError(t, err)
		require.NoError(t, n.Close())
		require.Equal(t, warnings, strings.Count(logged.String(), "no admin key"))
	}
}

func TestAConnectionStringIsNoFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, place := range []string{
		"host=db password=hunter2", "password = hunter2", "Server=db;Password=hunter2", "host=db password=hunter2://",
		"postgres:/shop:hunter2@db/sales", "postgres//shop:hunter2@db/sales", "postgres:db?password=hunter2", "postgrse:/db/sales",
		"shop:hunter2@db/sales", "db:5432/sales", "esdb:db", "shop:hunter2@postgres://db", " postgres:/db",
	} {
		for _, readOnly := range []bool{false, true} {
			_, err := node.OpenLog(t.Context(), place, readOnly, slog.Default())
			require.ErrorContains(t, err, "postgres://", place)
			require.NotContains(t, err.Error(), "hunter2")
		}
	}
	requireNothingCreated(t)

	for _, folder := range []string{"postgres", "backup 10:30", "backup@night", "day=1", "./host=db", filepath.Join(t.TempDir(), "user=ann")} {
		store, err := node.OpenLog(t.Context(), folder, false, slog.Default())
		require.NoError(t, err, folder)
		require.NoError(t, store.Close())
	}
}
