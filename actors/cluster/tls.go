package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"google.golang.org/grpc/credentials"

	"flashsale/internal/certs"
)

// peerCertificates serve both ends of a connection between nodes. They are nil for plain text.
func (c Config) peerCertificates() (*certs.Source, error) {
	if c.CertFile+c.KeyFile+c.CAFile == "" {
		return nil, nil
	}
	if c.CertFile == "" || c.KeyFile == "" || c.CAFile == "" {
		return nil, errors.New("--cluster-cert, --cluster-key and --cluster-ca go together")
	}
	host, _, _ := splitAddress(c.Advertise)
	source, err := certs.Open(certs.Files{Use: "cluster", Cert: c.CertFile, Key: c.KeyFile, CA: c.CAFile, Check: func(b *certs.Bundle) error {
		if err := checkAsPeersWill(b.Certificate, b.Authorities, host); err != nil {
			return fmt.Errorf("other nodes would refuse %s: %w", c.CertFile, err)
		}
		return nil
	}}, c.Logger)
	if err != nil {
		return nil, fmt.Errorf("--cluster-cert %s, with its key and authority: %w", c.CertFile, err)
	}
	return source, nil
}

// peerCredentials are made anew for each handshake, since a client's tls.Config cannot change its authorities.
type peerCredentials struct {
	credentials.TransportCredentials
	source *certs.Source
}

func newPeerCredentials(source *certs.Source) peerCredentials {
	bundle := source.Current()
	return peerCredentials{source: source, TransportCredentials: credentials.NewTLS(&tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{bundle.Certificate},
		RootCAs: bundle.Authorities, ClientCAs: bundle.Authorities, ClientAuth: tls.RequireAndVerifyClientCert,
	})}
}

func (c peerCredentials) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return newPeerCredentials(c.source).TransportCredentials.ClientHandshake(ctx, authority, conn)
}

func (c peerCredentials) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return newPeerCredentials(c.source).TransportCredentials.ServerHandshake(conn)
}

func (c peerCredentials) Clone() credentials.TransportCredentials {
	return newPeerCredentials(c.source)
}

// etcdTLS is nil for plain text, and so is the client's certificate if there is none.
func (c Config) etcdTLS() (config *tls.Config, client *certs.Source, err error) {
	if (c.EtcdCertFile == "") != (c.EtcdKeyFile == "") {
		return nil, nil, errors.New("--etcd-cert and --etcd-key go together")
	}
	if !strings.HasPrefix(c.Etcd[0], "https:") {
		return nil, nil, nil
	}
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if c.EtcdCertFile != "" {
		if client, err = certs.Open(certs.Files{Use: "etcd", Cert: c.EtcdCertFile, Key: c.EtcdKeyFile}, c.Logger); err != nil {
			return nil, nil, fmt.Errorf("--etcd-cert and --etcd-key: %w", err)
		}
		config.GetClientCertificate = client.ForClient
	}
	if c.EtcdCAFile != "" {
		if config.RootCAs, err = certs.ReadAuthorities(c.EtcdCAFile); err != nil {
			return nil, nil, fmt.Errorf("--etcd-ca: %w", err)
		}
	}
	return config, client, nil
}

func checkAsPeersWill(own tls.Certificate, roots *x509.CertPool, host string) error {
	options := x509.VerifyOptions{Roots: roots, DNSName: host, Intermediates: x509.NewCertPool()}
	for _, der := range own.Certificate[1:] {
		intermediate, err := x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		options.Intermediates.AddCert(intermediate)
	}
	// Verify is content with any one of the usages that it is given, and a node needs both.
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		options.KeyUsages = []x509.ExtKeyUsage{usage}
		if _, err := own.Leaf.Verify(options); err != nil {
			return err
		}
	}
	return nil
}
