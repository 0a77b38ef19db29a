package rig

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Root is the folder of this module.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	require.NoError(t, err)
	return root
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	output, err := exec.CommandContext(context.Background(), "go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(output))), err
})

// Binary is the path of flashsale, built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildBinary()
	require.NoError(t, err)
	return path
}

// buildBinary uses one path for all test packages, so that only the first of them links.
var buildBinary = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", "test", "flashsale")
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	build := exec.CommandContext(context.Background(), "go", "build", "-o", path, "./cmd/flashsale")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build flashsale: %w\n%s", err, output)
	}
	return path, nil
})

// Command is flashsale with arguments, in an empty folder and without the FLASHSALE_ variables of this shell.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Binary(t), args...)
	cmd.Dir = t.TempDir()
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "FLASHSALE_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	return cmd
}

// Node is a flashsale serve process.
type Node struct {
	*Process
	URL   string
	flags []string
}

// Serve starts a node with the given flags on a free port, and waits until it is ready.
// Pass --data for a folder that outlives it.
func Serve(t testing.TB, flags ...string) *Node {
	t.Helper()
	address := FreeAddress(t)
	n := &Node{URL: "http://" + address, flags: append([]string{"serve", "--listen", address}, flags...)}
	n.Restart(t)
	return n
}

// Restart kills the node if it still runs, starts it with the same flags and port, and waits until it is ready.
func (n *Node) Restart(t testing.TB) {
	t.Helper()
	if n.Process != nil {
		n.Kill()
	}
	n.Process = Start(t, Command(t, n.flags...))
	Await(t, "the node to be ready", func() error {
		require.False(t, n.Exited(), "the node exited")
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, n.URL+"/readyz", nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			err = fmt.Errorf("/readyz answers %s", response.Status)
		}
		require.NoError(t, response.Body.Close())
		return err
	})
}
