package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"flashsale/internal/certs"
)

const (
	// keepaliveTime is the shortest that a gRPC client allows.
	keepaliveTime    = 10 * time.Second
	keepaliveTimeout = 5 * time.Second
	// dialTimeout is how long one of Proto.Actor's writers waits for its peer before a new one takes over.
	dialTimeout = 30 * time.Second
)

// redial replaces gRPC's pauses between attempts, which grow to two minutes.
var redial = grpc.WithConnectParams(grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 400 * time.Millisecond},
	MinConnectTimeout: 3 * time.Second,
})

// remoteConfig sets up the connections between nodes. Those that this node dials end with open.
func remoteConfig(open context.Context, config Config, security *certs.Source) *remote.Config {
	transport := insecure.NewCredentials()
	if security != nil {
		transport = newPeerCredentials(security)
	}
	host, port := libraryAddress(config.Listen)
	c := remote.Configure(host, port,
		remote.WithServerOptions(
			grpc.Creds(transport), grpc.MaxRecvMsgSize(messageBytes),
			grpc.ConnectionTimeout(keepaliveTimeout),
			// To size its windows by itself, gRPC would exchange a ping for nearly every envelope.
			grpc.StaticStreamWindowSize(envelopeBytes), grpc.StaticConnWindowSize(envelopeBytes),
			grpc.KeepaliveParams(keepalive.ServerParameters{Time: keepaliveTime, Timeout: keepaliveTimeout}),
			grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: keepaliveTime / 2, PermitWithoutStream: true}),
			grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) (err error) {
				defer recoverCall(config.Logger, &err)
				return handle(server, stream)
			}),
			grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
				defer recoverCall(config.Logger, &err)
				return handle(ctx, request)
			})),
		remote.WithDialOptions(
			grpc.WithTransportCredentials(transport), grpc.WithNoProxy(), redial,
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: keepaliveTime, Timeout: keepaliveTimeout}),
			grpc.WithStreamInterceptor(awaitPeer(open))),
		// One envelope to a gRPC message keeps that below the size limit.
		remote.WithEndpointWriterBatchSize(1),
		remote.WithEndpointWriterQueueSize(16))
	c.MaxRetryCount = 1
	if port != 0 || config.Advertise != config.Listen {
		c.AdvertisedHost = config.Advertise
	}
	return c
}

// libraryAddress splits an address for Proto.Actor, which joins the parts again without adding brackets.
func libraryAddress(address string) (host string, port int) {
	host, port, _ = splitAddress(address)
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host, port
}

// recoverCall keeps the node alive when the library panics, as it does on an unknown type or a diagnostic call.
func recoverCall(logger *slog.Logger, err *error) {
	if cause := recover(); cause != nil {
		logger.Warn("a message from another node was refused", "cause", fmt.Sprint(cause))
		*err = status.Error(codes.Internal, "this node cannot take that message")
	}
}

// awaitPeer lets gRPC retry a connection, since the library sleeps for two seconds after each failure that it sees.
func awaitPeer(open context.Context) grpc.StreamClientInterceptor {
	return func(_ context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, begin grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		ctx, cancel := context.WithCancel(open)
		timer := time.AfterFunc(dialTimeout, cancel)
		defer timer.Stop()
		stream, err := begin(ctx, desc, conn, method, append(options, grpc.WaitForReady(true))...)
		if err != nil {
			cancel()
			return nil, err
		}
		return &peerStream{ClientStream: stream, cancel: cancel}, nil
	}
}

// peerStream hides the end of a stream that its writer has closed. The library would report that as a lost
// connection, end the next one to the same address, report that too, and so on.
type peerStream struct {
	grpc.ClientStream
	cancel         context.CancelFunc
	broken, closed atomic.Bool
}

func (s *peerStream) SendMsg(message any) error {
	err := s.ClientStream.SendMsg(message)
	if err != nil {
		s.broken.Store(true)
	}
	return err
}

func (s *peerStream) CloseSend() error {
	s.closed.Store(true)
	return s.ClientStream.CloseSend()
}

func (s *peerStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err == nil {
		return nil
	}
	s.cancel()
	switch {
	case s.closed.Load() && !s.broken.Load():
		return io.EOF
	case errors.Is(err, io.EOF):
		// After a plain end the library would keep the dead stream.
		return io.ErrUnexpectedEOF
	default:
		return err
	}
}
