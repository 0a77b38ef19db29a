package esdb

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/streams"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// maxMessage is the most that the server sends in one message, with room to spare.
const maxMessage = 17 << 20

// reach opens the call for appends on a member, if that member leads. With a URL of one host there is no gossip, so it
// follows a follower to the leader that it names.
func (p *pool) reach(ctx context.Context, address string) (*batchCall, error) {
	ctx, cancel := context.WithTimeout(onLeader(ctx), p.deadline)
	defer cancel()
	connection, err := dialLeader(ctx, p.config, address)
	if follower, ok := errors.AsType[notLeaderError](err); ok && !p.clustered() {
		address = follower.leader
		connection, err = dialLeader(ctx, p.config, address)
	}
	if err != nil {
		return nil, err
	}
	return openBatchCall(ctx, p.open, address, connection)
}

// dialLeader returns a connection to a member that leads, and that lets the user read the whole log.
func dialLeader(ctx context.Context, config *client.Configuration, address string) (*grpc.ClientConn, error) {
	var signIn []grpc.DialOption
	if config.Username != "" && config.Password != "" && !config.DisableTLS {
		signIn = append(signIn, grpc.WithPerRPCCredentials(password(config.Username+":"+config.Password)))
	}
	connection, err := dial(config, address, signIn...)
	if err != nil {
		return nil, err
	}
	read, err := streams.NewStreamsClient(connection).Read(ctx, lastOfAll)
	for err == nil {
		if _, err = read.Recv(); errors.Is(err, io.EOF) {
			return connection, nil
		} else if err != nil {
			err = redirection(err, read.Trailer())
		}
	}
	_ = connection.Close()
	return nil, err
}

// dial sets up a connection as the client does, for the calls that the client cannot make.
func dial(config *client.Configuration, address string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	transport, err := transportOf(config)
	if err != nil {
		return nil, err
	}
	options = append(options, grpc.WithTransportCredentials(transport), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)))
	if config.KeepAliveInterval >= 0 {
		options = append(options, grpc.WithKeepaliveParams(keepalive.ClientParameters{
			Time: config.KeepAliveInterval, Timeout: config.KeepAliveTimeout, PermitWithoutStream: true,
		}))
	}
	return grpc.NewClient(directTarget(address), options...)
}

func transportOf(config *client.Configuration) (credentials.TransportCredentials, error) {
	if config.DisableTLS {
		return insecure.NewCredentials(), nil
	}
	settings := &tls.Config{InsecureSkipVerify: config.SkipCertificateVerification, RootCAs: config.RootCAs}
	if config.UserCertFile != "" {
		certificate, err := tls.LoadX509KeyPair(config.UserCertFile, config.UserKeyFile)
		if err != nil {
			return nil, err
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	return credentials.NewTLS(settings), nil
}

// password is USER:PASSWORD, which gRPC sends with each call, and only over TLS.
type password string

func (p password) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte(p))}, nil
}

func (password) RequireTransportSecurity() bool { return true }
