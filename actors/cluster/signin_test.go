//go:build unix

package cluster_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"flashsale/test/rig"
	"flashsale/test/rig/etcdrig"
)

var asRoot = []string{"--etcd-user", "root", "--etcd-password", "hunter2"}

func (s *site) awaitEtcdCalls(method string, more int) {
	s.t.Helper()
	want := s.etcd.Calls(s.t, method) + more
	rig.Await(s.t, "calls of "+method, func() error { return equal(want, min(want, s.etcd.Calls(s.t, method))) })
}

func TestANodeSignsInToEtcdOnce(t *testing.T) {
	s := newSite(t, 0)
	s.etcd.RequirePassword(t, "hunter2")
	s.add(asRoot...)
	s.add(asRoot...)
	s.awaitOwners(2, s.all()...)
	s.awaitEtcdCalls("LeaseKeepAlive", 4)
	require.Equal(t, 2, s.etcd.Calls(t, "Authenticate"))

	s.etcd.Restart(t)
	s.add(asRoot...)
	s.awaitOwners(3, s.all()...)
	s.awaitEtcdCalls("LeaseKeepAlive", 6)
	require.LessOrEqual(t, s.etcd.Calls(t, "Authenticate"), 3)
}

// etcd 3.4 takes a keep-alive whatever its token is.
func TestANodeSignsInAgainWhenItsTokenExpires(t *testing.T) {
	key := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(key, []byte("a key that signs tokens"), 0o600))
	s := newSiteOn(t, etcdrig.StartCurrent, 0, "--bcrypt-cost", "4", "--auth-token", "jwt,sign-method=HS256,ttl=2s,priv-key="+key)
	s.etcd.RequirePassword(t, "hunter2")
	first := s.add(asRoot...)
	s.awaitEtcdCalls("Authenticate", 1)
	s.awaitEtcdCalls("Authenticate", 1)
	second := s.add(asRoot...)
	s.awaitOwners(2, first, second)
	second.stop(t)
	s.awaitOwners(1, first)
	require.NotContains(t, first.Output()+second.Output(), "token")
}

func TestANodeSignsInToAnEtcdThatGainsAPasswordOrGoesBackInTime(t *testing.T) {
	s := newSite(t, 0, "--bcrypt-cost", "4")
	s.add(asRoot...)
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{s.etcd.URL()}, Logger: zap.NewNop()})
	require.NoError(t, err)
	for range 200 { // A token names the number of writes before it.
		_, err = etcd.Put(t.Context(), "other", "")
		require.NoError(t, err)
	}
	require.NoError(t, etcd.Close())
	s.etcd.RequirePassword(t, "hunter2")
	s.add(asRoot...)
	s.awaitOwners(2, s.all()...)

	s.etcd.Wipe(t)
	s.etcd.RequirePassword(t, "hunter2")
	s.add(asRoot...)
	s.awaitOwners(3, s.all()...)
}
