package esdbdouble

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/credentials"

	"flashsale/test/rig/certrig"
)

// StartWithUserCertificates is StartSecure for several nodes, which also refuse a connection without a certificate of
// their own authority. The password still says who the user is.
func StartWithUserCertificates(t testing.TB, size int, own certrig.Files) *Double {
	t.Helper()
	certificate, err := tls.LoadX509KeyPair(own.Cert, own.Key)
	require.NoError(t, err)
	authority, err := os.ReadFile(own.CA)
	require.NoError(t, err)
	trusted := x509.NewCertPool()
	require.True(t, trusted.AppendCertsFromPEM(authority))
	return start(t, size, credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted,
	}))
}
