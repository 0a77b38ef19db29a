package esdbdouble

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/EventStore/EventStore-Client-Go/v4/protos/gossip"
	features "github.com/EventStore/EventStore-Client-Go/v4/protos/serverfeatures"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/shared"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	_ "flashsale/events/esdb/protoclash" // Tests link this package beside the cluster too.
)

type node struct {
	streams.UnimplementedStreamsServer
	double  *Double
	index   int
	address string
	// connections maps a client's address to its net.Conn.
	connections sync.Map
	frozen      freezer

	// These are under the double's mutex.
	server *grpc.Server
	// copied is how much of the log the node has while it follows.
	copied int
}

func (n *node) start(t testing.TB) {
	t.Helper()
	n.double.mutex.Lock()
	defer n.double.mutex.Unlock()
	if n.server != nil {
		return
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", n.address)
	require.NoError(t, err)
	if address := listener.Addr().String(); address != n.address {
		n.address = address
	}
	server := grpc.NewServer(
		grpc.Creds(n.double.tls),
		grpc.MaxConcurrentStreams(100),
		grpc.MaxRecvMsgSize(16<<20),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)
	streams.RegisterStreamsServer(server, n)
	gossip.RegisterGossipServer(server, gossiper{double: n.double})
	features.RegisterServerFeaturesServer(server, featureServer{double: n.double})
	n.server = server
	go func() { _ = server.Serve(tracker{listener, n}) }()
}

func (n *node) stop() {
	n.double.mutex.Lock()
	server := n.server
	n.server = nil
	n.double.mutex.Unlock()
	n.frozen.set(false)
	if server != nil {
		server.Stop()
	}
}

// drain takes no new calls, and reports whether the open ones ended within shutdownGrace.
func (n *node) drain() bool {
	n.double.mutex.Lock()
	server := n.server
	n.double.mutex.Unlock()
	impatience := time.AfterFunc(shutdownGrace, server.Stop)
	server.GracefulStop()
	return impatience.Stop()
}

// cut closes the connection that a call came in on.
func (n *node) cut(ctx context.Context) {
	caller, _ := peer.FromContext(ctx)
	if connection, ok := n.connections.Load(caller.Addr.String()); ok {
		_ = connection.(net.Conn).Close()
	}
}

// admit refuses a call that requires the leader, on a follower.
func (n *node) admit(ctx context.Context) error {
	n.double.mutex.Lock()
	leader, electing := n.double.nodes[n.double.leader], n.double.electing
	leaderless := leader.server == nil
	n.double.mutex.Unlock()
	if electing {
		return status.Error(codes.Unavailable, "Server Is Not Ready")
	}
	if leader == n || !slices.Contains(metadata.ValueFromIncomingContext(ctx, "requires-leader"), "true") {
		return nil
	}
	if leaderless { // Its gossip says so too.
		return status.Error(codes.Unavailable, "No leader info available in response")
	}
	host, port, _ := net.SplitHostPort(leader.address)
	return exception(ctx, codes.NotFound, "not-leader", "leader-endpoint-host", host, "leader-endpoint-port", port)
}

// exception is an error as the server sends it: its name and details travel as trailers.
func exception(ctx context.Context, code codes.Code, name string, details ...string) error {
	_ = grpc.SetTrailer(ctx, metadata.Pairs(append([]string{"exception", name}, details...)...))
	return status.Error(code, name)
}

type gossiper struct {
	gossip.UnimplementedGossipServer
	double *Double
}

func (g gossiper) Read(context.Context, *shared.Empty) (*gossip.ClusterInfo, error) {
	g.double.mutex.Lock()
	defer g.double.mutex.Unlock()
	info := new(gossip.ClusterInfo)
	for _, n := range g.double.nodes {
		host, digits, _ := net.SplitHostPort(n.address)
		port, _ := strconv.Atoi(digits)
		member := &gossip.MemberInfo{
			State: gossip.MemberInfo_Follower, IsAlive: n.server != nil,
			HttpEndPoint: &gossip.EndPoint{Address: host, Port: uint32(port)},
		}
		if g.double.electing {
			member.State = gossip.MemberInfo_Unknown
		} else if n.index == g.double.leader {
			member.State = gossip.MemberInfo_Leader
		}
		info.Members = append(info.Members, member)
	}
	return info, nil
}
