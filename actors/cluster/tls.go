package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

// peerTLS serves both ends of a connection between nodes. It is nil for plain text.
func (c Config) peerTLS() (*tls.Config, error) {
	if c.CertFile+c.KeyFile+c.CAFile == "" {
		return nil, nil
	}
	if c.CertFile == "" || c.KeyFile == "" || c.CAFile == "" {
		return nil, errors.New("--cluster-cert, --cluster-key and --cluster-ca go together")
	}
	config, err := loadTLS("cluster", c.CAFile, c.CertFile, c.KeyFile)
	if err != nil {
		return nil, err
	}
	config.MinVersion = tls.VersionTLS13
	config.ClientCAs, config.ClientAuth = config.RootCAs, tls.RequireAndVerifyClientCert
	host, _, _ := splitAddress(c.Advertise)
	if err := checkAsPeersWill(config.Certificates[0], config.RootCAs, host); err != nil {
		return nil, fmt.Errorf("other nodes would refuse --cluster-cert %s: %w", c.CertFile, err)
	}
	return config, nil
}

// etcdTLS is nil for plain text.
func (c Config) etcdTLS() (*tls.Config, error) {
	if (c.EtcdCertFile == "") != (c.EtcdKeyFile == "") {
		return nil, errors.New("--etcd-cert and --etcd-key go together")
	}
	if !strings.HasPrefix(c.Etcd[0], "https:") {
		return nil, nil
	}
	return loadTLS("etcd", c.EtcdCAFile, c.EtcdCertFile, c.EtcdKeyFile)
}

func loadTLS(flagPrefix, caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if certFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("--%[1]s-cert %[2]s with --%[1]s-key %[3]s: %[4]w", flagPrefix, certFile, keyFile, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if caFile != "" {
		authorities, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--%s-ca: %w", flagPrefix, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--%s-ca: %s holds no PEM certificate", flagPrefix, caFile)
		}
	}
	return config, nil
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
