package esdb

import (
	"context"
	"crypto/tls"
	"net"
	"strconv"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/gossip"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/shared"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// membership is the cluster as one member sees it.
type membership struct {
	members []string
	// leader is empty during an election.
	leader string
}

// readGossip asks one member. The client would ask them in turn for each connection, and wait for a silent one.
func readGossip(ctx context.Context, config *client.Configuration, address string) (seen membership, err error) {
	transport, err := transportOf(config)
	if err != nil {
		return seen, err
	}
	connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(transport))
	if err != nil {
		return seen, err
	}
	defer func() { _ = connection.Close() }()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(config.GossipTimeout)*time.Second)
	defer cancel()
	info, err := gossip.NewGossipClient(connection).Read(ctx, new(shared.Empty))
	for _, member := range info.GetMembers() {
		endpoint := member.GetHttpEndPoint()
		address := net.JoinHostPort(endpoint.GetAddress(), strconv.Itoa(int(endpoint.GetPort())))
		seen.members = append(seen.members, address)
		if member.GetIsAlive() && member.GetState() == gossip.MemberInfo_Leader {
			seen.leader = address
		}
	}
	return seen, err
}

// transportOf secures a connection as the client does.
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
