package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

// Release is the commit of a released format. What it stored must open in this checkout.
type Release string

// The releases. scripts/compat reads the last one too.
const (
	Format1 Release = "8db1ae2e57a26a72a206f4c695d148efc67fe8e0"
	Format2 Release = "1215067a16648b896232d0ff6273346b80d29d14"
)

// Releases has each release by the name of its format.
var Releases = map[string]Release{"format 1": Format1, "format 2": Format2}

// Binary is the path of flashsale, built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := buildCurrent()
	require.NoError(t, err)
	return path
}

// Binary is the path of flashsale, built from the release. A checkout without history skips the test, in CI too.
func (r Release) Binary(t testing.TB) string {
	t.Helper()
	Slow(t)
	path, err := r.build()
	if errors.Is(err, errNoHistory) {
		t.Skip(err)
	}
	require.NoError(t, err)
	return path
}

// InHistory tells whether the checkout has the release's commit.
func (r Release) InHistory() bool {
	_, err := r.build()
	return !errors.Is(err, errNoHistory)
}

// raceFlags spare SQLite's translated C, which the detector slows down many times. The packages around it must stay
// instrumented: they share generic code with ours, and leaving that out gives false reports.
func raceFlags() []string {
	return []string{"-race", "-gcflags=modernc.org/...=-d=checkptr=0", "-gcflags=modernc.org/sqlite/lib=-race=false"}
}

var buildCurrent = sync.OnceValues(func() (string, error) {
	if watchingForRaces {
		return buildIn("test-race", func(root, path string) error { return goBuild(root, append(raceFlags(), "-o", path)...) })
	}
	return buildIn("test", func(root, path string) error { return goBuild(root, "-o", path) })
})

func (r Release) build() (string, error) {
	return buildIn("released-"+string(r), func(root, path string) error {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		source, err := os.MkdirTemp("", "flashsale-released")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(source) }()
		if err := extractCommit(root, string(r), source); err != nil {
			return err
		}
		if err := goBuild(source, "-buildvcs=false", "-o", path+".partial"); err != nil {
			return err
		}
		return os.Rename(path+".partial", path)
	})
}

// buildIn uses one folder under bin for all test packages, so that only the first of them links.
func buildIn(folder string, build func(root, path string) error) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bin", folder, "flashsale")
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	return path, build(root, path)
}

func goBuild(module string, flags ...string) error {
	build := exec.CommandContext(context.Background(), "go", append(append([]string{"build"}, flags...), "./cmd/flashsale")...)
	build.Dir = module
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build flashsale: %w\n%s", err, output)
	}
	return nil
}
