package rig

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Command is flashsale with arguments, in an empty folder and without the FLASHSALE_ variables of this shell.
// A node stops without draining unless it is given --drain-time, and asks no relay unless it is given --beacon-url.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := command(t, Binary(t), args)
	if watchingForRaces {
		FailOnRaces(t, cmd)
	}
	return cmd
}

// Command runs the release in place of this checkout.
func (r Release) Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return command(t, r.Binary(t), args)
}

func command(t testing.TB, path string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Dir = t.TempDir()
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "FLASHSALE_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, "FLASHSALE_DRAIN_TIME=0") // The release of format 1 would refuse the flag.
	cmd.Env = append(cmd.Env, "FLASHSALE_BEACON_URL=none")
	return cmd
}

// Node is a flashsale serve process.
type Node struct {
	*Process
	URL     string
	flags   []string
	command func(testing.TB, ...string) *exec.Cmd
}

// Serve starts a node with the given flags on a free port, and waits until it is ready.
// Pass --data for a folder that outlives it.
func Serve(t testing.TB, flags ...string) *Node {
	t.Helper()
	Binary(t) // A free port would not stay free through a build.
	n := newNode(t, flags)
	n.RestartCurrent(t)
	return n
}

// Serve starts a node of the release.
func (r Release) Serve(t testing.TB, flags ...string) *Node {
	t.Helper()
	r.Binary(t)
	n := newNode(t, flags)
	n.command = r.Command
	n.Restart(t)
	return n
}

func newNode(t testing.TB, flags []string) *Node {
	t.Helper()
	address := FreeAddress(t)
	return &Node{URL: "http://" + address, flags: append([]string{"serve", "--listen", address}, flags...)}
}

// RestartCurrent is Restart with this checkout's binary from here on: an upgrade.
func (n *Node) RestartCurrent(t testing.TB) {
	t.Helper()
	n.command = Command
	n.Restart(t)
}

// AddFlags applies from the next start on.
func (n *Node) AddFlags(flags ...string) {
	n.flags = append(n.flags, flags...)
}

// Launch is Restart without the wait.
func (n *Node) Launch(t testing.TB) {
	t.Helper()
	cmd := n.command(t, n.flags...) // A build must not lengthen the outage.
	if n.Process != nil {
		n.Kill()
	}
	n.Process = Start(t, cmd)
}

// Restart kills the node if it still runs, starts it with the same binary, flags and port, and waits until it is ready.
func (n *Node) Restart(t testing.TB) {
	t.Helper()
	n.Launch(t)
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
