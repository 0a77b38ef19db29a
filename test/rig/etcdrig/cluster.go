package etcdrig

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"flashsale/test/rig"
)

// Cluster is the members of one etcd.
type Cluster []*Server

// StartCluster runs so many members until the test ends, and waits until they serve.
func StartCluster(t testing.TB, size int) (c Cluster) {
	t.Helper()
	var members []string
	for i := range size {
		c = append(c, newServer(t, installed(t), fmt.Sprint("member", i), nil))
		members = append(members, c[i].members)
	}
	for _, s := range c {
		s.members = strings.Join(members, ",")
	}
	c.Restart(t)
	return c
}

// Stop kills every member.
func (c Cluster) Stop() {
	for _, s := range c {
		s.Stop()
	}
}

// Restart starts the members together, since none serves without a majority.
func (c Cluster) Restart(t testing.TB) {
	t.Helper()
	for _, s := range c {
		s.launch(t)
	}
	for _, s := range c {
		s.awaitServing(t)
	}
}

// Leader waits for a running member to say that it leads.
func (c Cluster) Leader(t testing.TB) (leader *Server) {
	t.Helper()
	rig.Await(t, "etcd to have a leader", func() error {
		for _, leader = range c {
			if !leader.Exited() && leader.leads(t) {
				return nil
			}
		}
		return errors.New("no member leads")
	})
	return leader
}

func (s *Server) leads(t testing.TB) bool {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.URL()}, Logger: zap.NewNop()})
	require.NoError(t, err)
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	status, err := client.Status(ctx, s.URL())
	return err == nil && status.Leader == status.Header.GetMemberId()
}
