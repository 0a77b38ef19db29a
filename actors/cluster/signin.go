package cluster

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// signIn keeps one token for as long as etcd takes it. Given the password, etcd's client would sign in for every
// keep-alive and watch, and etcd is slow to check a password on purpose.
type signIn struct {
	user, password string
	turn           *semaphore.Weighted
	// token is nil when a new one is needed, and empty while etcd asks for none.
	token atomic.Pointer[string]
}

func signInOptions(user, password string) []grpc.DialOption {
	if user == "" {
		return nil
	}
	s := &signIn{user: user, password: password, turn: semaphore.NewWeighted(1)}
	return []grpc.DialOption{grpc.WithChainUnaryInterceptor(s.call), grpc.WithChainStreamInterceptor(s.stream)}
}

func (s *signIn) currentToken(ctx context.Context, conn *grpc.ClientConn) (*string, error) {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.turn.Release(1)
	if token := s.token.Load(); token != nil {
		return token, nil
	}
	request := &etcdserverpb.AuthenticateRequest{Name: s.user, Password: s.password}
	response, err := etcdserverpb.NewAuthClient(conn).Authenticate(ctx, request, grpc.WaitForReady(true))
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return nil, err
	}
	token := new(response.GetToken())
	s.token.Store(token)
	return token, nil
}

func withToken(ctx context.Context, token string) context.Context {
	if token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token)
}

func refusesToken(err error) bool {
	return slices.Contains([]error{rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision, rpctypes.ErrUserEmpty}, rpctypes.Error(err))
}

func (s *signIn) call(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if method == etcdserverpb.Auth_Authenticate_FullMethodName {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	attempt := func() error {
		token, err := s.currentToken(ctx, conn)
		if err != nil {
			return err
		}
		err = invoke(withToken(ctx, *token), method, request, reply, conn, options...)
		// A restored etcd does not refuse a token from a later time. It waits for that time to come.
		if refusesToken(err) || status.Code(err) == codes.DeadlineExceeded {
			s.token.CompareAndSwap(token, nil)
		}
		return err
	}
	if err := attempt(); !refusesToken(err) {
		return err
	}
	return attempt()
}

func (s *signIn) stream(ctx context.Context, description *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	token, err := s.currentToken(ctx, conn)
	if err != nil {
		return nil, err
	}
	stream, err := open(withToken(ctx, *token), description, conn, method, options...)
	if err != nil {
		return nil, err
	}
	return signedStream{stream, s, token}, nil
}

// signedStream drops a token that etcd refuses, so that the next stream has a new one.
type signedStream struct {
	grpc.ClientStream
	signIn *signIn
	token  *string
}

func (s signedStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if refusesToken(err) {
		s.signIn.token.CompareAndSwap(s.token, nil)
	}
	return err
}
