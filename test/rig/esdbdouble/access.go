package esdbdouble

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// The users of a secure double, as USER:PASSWORD. Only Admin is in $admins.
const (
	Admin = "admin:changeit"
	Clerk = "clerk:changeit"
)

// StartSecure runs a single node with TLS and users until the test ends. caFile holds the certificate to trust.
func StartSecure(t testing.TB) (d *Double, caFile string) {
	t.Helper()
	source := httptest.NewTLSServer(nil) // For its certificate, which is valid on loopback.
	source.Close()
	caFile = filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}), 0o600))
	return start(t, 1, credentials.NewServerTLSFromCert(&source.TLS.Certificates[0])), caFile
}

// ChangePassword makes Admin's wrong, or right again, also for the connections that are open.
func (d *Double) ChangePassword(changed bool) {
	d.passwordChanged.Store(changed)
}

// Right is one of an access control list.
type Right string

// The rights to read and write a stream, and its metadata.
const (
	Read          Right = "$r"
	Write         Right = "$w"
	ReadMetadata  Right = "$mr"
	WriteMetadata Right = "$mw"
)

const allStream = "$all"

// Allow gives a right to users outside $admins, or takes it from them, on each stream whose name has a prefix. At first
// they have every right, but none on a name that begins with $, such as $all. A later call overrides an earlier one.
func (d *Double) Allow(prefix string, right Right, allowed bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.grants = append(d.grants, grant{prefix, right, allowed})
}

type grant struct {
	prefix  string
	right   Right
	allowed bool
}

func hasUser(ctx context.Context, user string) bool {
	return slices.Contains(metadata.ValueFromIncomingContext(ctx, "authorization"), "Basic "+base64.StdEncoding.EncodeToString([]byte(user)))
}

// authenticate lets a call without a user pass, as the server does.
func (d *Double) authenticate(ctx context.Context) error {
	anonymous := len(metadata.ValueFromIncomingContext(ctx, "authorization")) == 0
	if d.tls == nil || anonymous || hasUser(ctx, Clerk) || hasUser(ctx, Admin) && !d.passwordChanged.Load() {
		return nil
	}
	return status.Error(codes.Unauthenticated, "Unauthorized")
}

// permits takes Read or Write. On $$NAME, those are the rights on the metadata of NAME.
func (d *Double) permits(ctx context.Context, right Right, name string) bool {
	if d.tls == nil || hasUser(ctx, Admin) {
		return true
	}
	if described, ok := strings.CutPrefix(name, metadataPrefix); ok {
		name, right = described, map[Right]Right{Read: ReadMetadata, Write: WriteMetadata}[right]
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, g := range slices.Backward(d.grants) {
		if g.right == right && strings.HasPrefix(name, g.prefix) {
			return g.allowed
		}
	}
	return !strings.HasPrefix(name, "$")
}

// authorize ends a call whose user lacks a right.
func (d *Double) authorize(ctx context.Context, right Right, name string) error {
	if err := d.authenticate(ctx); err != nil || d.permits(ctx, right, name) {
		return err
	}
	_ = exception(ctx, codes.PermissionDenied, "access-denied")
	return status.Error(codes.PermissionDenied, "Access Denied")
}
