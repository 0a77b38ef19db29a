//go:build unix

package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"flashsale/actors/cluster"
)

func TestNodesWaitOutTheLeaseThatEtcdGranted(t *testing.T) {
	// etcd grants no less than one and a half election timeouts.
	s := newSite(t, 0, "--election-timeout", "5300")
	killed := s.add("--cluster-lease", "2s")
	assert.Contains(t, killed.Output(), "granted=8s")

	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{s.etcd.URL()}, Logger: zap.NewNop()})
	require.NoError(t, err)
	defer etcd.Close()
	lease, err := etcd.Grant(t.Context(), 2)
	require.NoError(t, err)
	_, err = etcd.Put(t.Context(), "/flashsale/members/upgraded/old:1", `{"incarnation":"a","address":"old:1","format":2}`, clientv3.WithLease(lease.ID))
	require.NoError(t, err)
	upgraded, err := cluster.New(cluster.Config{Etcd: []string{s.etcd.Address}, Listen: "127.0.0.1:0", Name: "upgraded"})
	require.NoError(t, err)
	defer upgraded.Close()
	formats := make(chan error, 1)
	go func() { formats <- upgraded.CheckFormats(t.Context()) }()

	killed.Launch(t)                        // It waits for its address,
	other := s.add("--cluster-lease", "2s") // and this one for the owner that does not answer.
	require.False(t, killed.Exited())
	s.awaitOwners(2, killed, other)
	require.NoError(t, <-formats, "a killed member of another format is waited out too")
}
