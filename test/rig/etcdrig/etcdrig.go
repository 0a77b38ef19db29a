// Package etcdrig runs a private etcd server for a test.
package etcdrig

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

// Server is one member of an etcd. Its Process can be signalled, as to freeze it.
type Server struct {
	*rig.Process
	// Address is the host:port for clients.
	Address string
	program string
	folder  string
	peerURL string
	// name is its own among the members, which are listed as --initial-cluster takes them.
	name, members string
	flags         []string
}

// Start runs etcd on free ports until the test ends, and waits until it serves. The flags are added to its own;
// with --cert-file it serves TLS.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	s := newServer(t, installed(t), "test", flags)
	s.Restart(t)
	return s
}

// StartCurrent is Start with the release that current/go.mod names. The one that Debian installs is years older.
func StartCurrent(t testing.TB, flags ...string) *Server {
	t.Helper()
	rig.Slow(t)
	var complaints strings.Builder
	build := exec.CommandContext(t.Context(), "go", "tool", "-n", "go.etcd.io/etcd/server/v3")
	build.Dir, build.Stderr = filepath.Join(rig.Root(t), "test", "rig", "etcdrig", "current"), &complaints
	program, err := build.Output()
	require.NoError(t, err, "build etcd: %s", &complaints)
	s := newServer(t, strings.TrimSpace(string(program)), "test", flags)
	s.Restart(t)
	return s
}

func installed(t testing.TB) string {
	t.Helper()
	rig.Slow(t)
	program, err := exec.LookPath("etcd")
	if err != nil {
		rig.Missing(t, "etcd")
	}
	return program
}

func newServer(t testing.TB, program, name string, flags []string) *Server {
	t.Helper()
	peerURL := "http://" + rig.FreeAddress(t)
	return &Server{
		Address: rig.FreeAddress(t), program: program, peerURL: peerURL, name: name, members: name + "=" + peerURL, folder: t.TempDir(), flags: flags,
	}
}

// URL is the endpoint for clients.
func (s *Server) URL() string {
	if slices.Contains(s.flags, "--cert-file") {
		return "https://" + s.Address
	}
	return "http://" + s.Address
}

// Stop is kill -9. The data stays.
func (s *Server) Stop() {
	s.Kill()
}

// Restart stops the server if it still runs, and starts it with the same data and ports.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.launch(t)
	s.awaitServing(t)
}

func (s *Server) launch(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Stop()
	}
	cmd := exec.CommandContext(t.Context(), s.program, append([]string{
		"--name", s.name, "--data-dir", s.folder,
		"--listen-client-urls", s.URL(), "--advertise-client-urls", s.URL(),
		"--listen-peer-urls", s.peerURL, "--initial-advertise-peer-urls", s.peerURL, "--initial-cluster", s.members,
	}, s.flags...)...)
	s.Process = rig.Start(t, cmd)
}

func (s *Server) awaitServing(t testing.TB) {
	t.Helper()
	rig.Await(t, "etcd to serve", func() error {
		require.False(t, s.Exited(), "etcd exited")
		if !strings.Contains(s.Output(), "ready to serve client requests") {
			return errors.New("it has not said that it is ready")
		}
		return nil
	})
}

// Wipe is Restart without the data.
func (s *Server) Wipe(t testing.TB) {
	t.Helper()
	s.folder = t.TempDir()
	s.Restart(t)
}
