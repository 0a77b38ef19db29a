// Package rig starts real processes for tests, on loopback only, and ends them when the test does.
package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Slow skips a test in make test-quick. The rigs call it for any test that starts a server or builds a release.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this needs a server or a long run, which -short leaves out")
	}
}

// Missing skips a test that needs a program which is not installed. In CI that is a failure.
func Missing(t testing.TB, program string) {
	t.Helper()
	Unavailable(t, program+" is not installed; scripts/install-test-servers installs it")
}

// Unavailable skips a test that cannot run on this machine. In CI that is a failure.
func Unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI skips nothing, but %s", reason)
	}
	t.Skip(reason)
}

// FreeAddress is a loopback host:port that stays free for this test, also while its server starts or restarts. The port
// is below those that the system hands out, and a UDP socket on it keeps other tests away, in any process.
func FreeAddress(t testing.TB) string {
	t.Helper()
	const firstPort, ports, attempts = 20_000, 12_000, 1000
	var config net.ListenConfig
	for range attempts {
		address := fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(ports))
		claim, err := config.ListenPacket(t.Context(), "udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if listener, err := config.Listen(t.Context(), "tcp", address); err == nil {
			require.NoError(t, listener.Close())
			return address
		}
	}
	t.Fatal("found no free port")
	return ""
}

// Await polls until check succeeds, and fails with its last error if that takes longer than a slow machine needs.
func Await(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(90 * time.Second)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}
