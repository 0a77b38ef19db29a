//go:build linux

package sqlite_test

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
)

func bulky() []events.Event {
	return []events.Event{events.New(&pb.StockReserved{Reference: strings.Repeat("x", 170_000)}, time.Now())}
}

// ranApart runs the test in a process of its own, unless this is that process. A limit on files would otherwise
// apply to the list that go test keeps of the files that a test has used.
func ranApart(t *testing.T) bool {
	const variable = "SQLITE_TEST_APART"
	if os.Getenv(variable) != "" {
		return false
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	return true
}

// limitFiles makes this process's writes beyond a file size fail, until the function that it returns is called.
func limitFiles(t *testing.T, bytes uint64) func() {
	var before syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: before.Max}))
	lift := func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }
	t.Cleanup(lift)
	return lift
}

func TestAFullDiskFailsAppendsUntilSpaceReturns(t *testing.T) {
	if ranApart(t) {
		return
	}
	folder := t.TempDir()
	log := open(t, folder)
	stream := log.Stream(0)
	lift := limitFiles(t, 1<<20)

	var stored, refused []events.Event
	for failures := 0; failures < 3; {
		if failures == 0 {
			refused = bulky()
		}
		err := events.Commit(t.Context(), log.Store, stream, events.Revision(len(stored)-1), refused, events.Guard{})
		if err == nil {
			stored, failures = append(stored, refused...), 0
			require.Less(t, len(stored), 20, "the limit did not bite")
			continue
		}
		require.NotErrorIs(t, err, events.ErrConflict)
		failures++
	}
	storetest.RequireEvents(t, stored, log.After(events.Position{}))
	following := log.Follow(log.Last(), 1)

	lift()
	require.NoError(t, events.Commit(t.Context(), log.Store, stream, events.Revision(len(stored)-1), refused, events.Guard{}))
	storetest.RequireEvents(t, refused, following())
	require.NoError(t, log.Store.Close())
	storetest.RequireEvents(t, append(stored, refused...), open(t, folder).After(events.Position{}))
}

func TestALogThatWasKilledOnAFullDiskOpensAndTakesAppendsOnceThereIsSpace(t *testing.T) {
	if ranApart(t) {
		return
	}
	folder := t.TempDir()
	log := open(t, folder)
	sent := log.Append(log.Stream(0), bulky())
	killed := put(t, t.TempDir(), snapshot(t, folder))
	lift := limitFiles(t, 64<<10)

	log = open(t, killed)
	storetest.RequireEvents(t, sent, log.After(events.Position{}))
	late := storetest.Purchases(1)
	err := events.Commit(t.Context(), log.Store, log.Stream(1), events.NoStream, late, events.Guard{})
	require.Error(t, err)
	require.NotErrorIs(t, err, events.ErrUnreadable)
	lift()
	require.NoError(t, events.Commit(t.Context(), log.Store, log.Stream(1), events.NoStream, late, events.Guard{}))
}

func TestTheWALStaysSmallUnlessAnotherProgramHoldsIt(t *testing.T) {
	const small = 8 << 20
	folder := t.TempDir()
	log := open(t, folder)
	grow := func(appends int) int64 {
		for range appends {
			log.Append(log.Stream(0), bulky())
		}
		wal, err := os.Stat(filepath.Join(folder, "events.db-wal"))
		require.NoError(t, err)
		return wal.Size()
	}

	grow(1)
	require.NoError(t, storetest.Drain(log.Store.ReadStream(t.Context(), log.Stream(0), 0), func() {
		require.Less(t, grow(70), int64(small), "while a reader blocks")
	}))

	other, err := sql.Open("sqlite", filepath.Join(folder, "events.db"))
	require.NoError(t, err)
	defer other.Close()
	held, err := other.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	require.NoError(t, held.QueryRowContext(t.Context(), "SELECT count(*) FROM appends").Scan(new(int)))
	require.Greater(t, grow(210), int64(32<<20))
	require.NoError(t, held.Rollback())
	rig.Await(t, "the WAL to shrink", func() error {
		if size := grow(1); size > small {
			return fmt.Errorf("it has %d bytes", size)
		}
		return nil
	})
}
