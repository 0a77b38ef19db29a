package sqlite_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"flashsale/events"
	"flashsale/events/sqlite"
	"flashsale/events/storetest"
	pb "flashsale/proto/flashsale/v1"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func open(t *testing.T, folder string) *storetest.Log {
	t.Helper()
	store, err := sqlite.Open(t.Context(), folder)
	require.NoError(t, err)
	return storetest.On(t, store)
}

func openReadOnly(t *testing.T, folder string) *storetest.Log {
	t.Helper()
	store, err := sqlite.OpenReadOnly(t.Context(), folder)
	require.NoError(t, err)
	return storetest.On(t, store)
}

func tamper(t *testing.T, folder, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(folder, "events.db"))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), statement)
	require.NoError(t, err)
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) events.Store {
		store, err := sqlite.Open(t.Context(), t.TempDir())
		require.NoError(t, err)
		return store
	})
}

func TestTheLogOutlivesTheStoreInAnyFolder(t *testing.T) {
	for _, name := range []string{"plain", "what?mode=memory", "a#b", "100% off %41", "nested/ünï çode&=;"} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			first := open(t, name)
			require.False(t, first.Store.Shared())
			stream := first.Stream(0)
			sent := first.Append(stream, append(storetest.Purchases(2), storetest.WithUnknownField()))
			require.NoError(t, first.Store.Close())
			require.FileExists(t, filepath.Join(name, "events.db"))
			storetest.RequireEvents(t, sent, openReadOnly(t, name).After(events.Position{}))

			second := open(t, name)
			require.NoError(t, events.Commit(t.Context(), second.Store, stream, events.NoStream, sent, events.Guard{}), "a resend")
			sent = append(sent, second.Append(stream, storetest.Purchases(1))...)
			storetest.RequireEvents(t, sent, second.After(events.Position{}))
		})
	}
}

func TestASecondWriterIsRefused(t *testing.T) {
	folder := t.TempDir()
	first := open(t, folder)
	for range 2 { // A refusal must not release the lock.
		_, err := sqlite.Open(t.Context(), folder)
		require.ErrorContains(t, err, "in use by another flashsale process")
		require.ErrorContains(t, err, folder)
	}
	first.Append(first.Stream(0), storetest.Purchases(1))
}

func TestAReaderFollowsARunningWriter(t *testing.T) {
	folder := t.TempDir()
	writer := open(t, folder)
	reader := openReadOnly(t, folder)
	require.True(t, reader.Store.Shared())
	for range 3 {
		following := reader.Follow(reader.Last(), 5)
		storetest.RequireEvents(t, writer.Append(writer.Stream(0), storetest.Purchases(5)), following())
	}
	require.ErrorContains(t, events.Commit(t.Context(), reader.Store, reader.Stream(0), events.NoStream, storetest.Purchases(1), events.Guard{}), "reading only")
}

func TestAReaderCreatesNothing(t *testing.T) {
	folder := t.TempDir()
	_, err := sqlite.OpenReadOnly(t.Context(), folder)
	require.ErrorIs(t, err, os.ErrNotExist)
	entries, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Empty(t, entries)
}

func TestANewerSchemaIsRefused(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, open(t, folder).Store.Close())
	tamper(t, folder, "INSERT INTO goose_db_version (version_id, is_applied) VALUES (99, 1)")
	_, err := sqlite.Open(t.Context(), folder)
	require.ErrorIs(t, err, events.ErrUnreadable)
	require.ErrorContains(t, err, "schema version is 99")
	_, err = sqlite.OpenReadOnly(t.Context(), folder)
	require.ErrorIs(t, err, events.ErrUnreadable)
}

func TestAHigherFormatStopsFollowers(t *testing.T) {
	log := open(t, t.TempDir())
	log.Append(log.Stream(0), storetest.Purchases(1))
	raised := []events.Event{events.New(&pb.LogFormatRaised{Version: events.FormatVersion + 1}, time.Now())}
	var ended error
	for page, err := range log.Store.Follow(t.Context(), events.Position{}) {
		if ended = err; err == nil {
			require.Equal(t, log.Stream(0), page[0].Stream)
			log.Append(events.FormatStream(), raised)
		}
	}
	require.ErrorIs(t, ended, events.ErrUnreadable)
	_, err := events.ReadFormat(t.Context(), log.Store)
	require.ErrorIs(t, err, events.ErrUnreadable)
}

func TestDamageIsNeverSkipped(t *testing.T) {
	for name, damage := range map[string]string{
		"a lost row":      "DELETE FROM appends WHERE number = 4",
		"a cut row":       "UPDATE appends SET data = substr(data, 1, 50) WHERE number = 4",
		"an empty row":    "UPDATE appends SET data = x'' WHERE number = 4",
		"an unknown type": "UPDATE appends SET data = unhex(replace(hex(data), hex('Reserved'), hex('Imagined'))) WHERE number = 4",
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			log := open(t, folder)
			sent := log.Append(log.Stream(0), storetest.Purchases(2))
			log.Append(log.Stream(0), storetest.Purchases(2))
			log.Append(log.Stream(0), storetest.Purchases(2))
			tamper(t, folder, damage)

			read, err := storetest.Collect(events.ReadAll(t.Context(), openReadOnly(t, folder).Store, events.Position{}))
			require.ErrorIs(t, err, events.ErrUnreadable)
			storetest.RequireEvents(t, sent, read)
			require.ErrorIs(t, storetest.Drain(log.Store.ReadStream(t.Context(), log.Stream(0), 0), func() {}), events.ErrUnreadable)
		})
	}
}

func TestAStreamThatNoReaderKnowsIsRefused(t *testing.T) {
	err := events.Commit(t.Context(), open(t, t.TempDir()).Store, events.SaleStream("a b"), events.NoStream, storetest.Purchases(1), events.Guard{})
	require.ErrorIs(t, err, events.ErrBadAppend)
}

func TestFollowersShareDecodedEventsWithinABound(t *testing.T) {
	log := open(t, t.TempDir())
	var sent []events.Event
	for range 45 {
		sent = append(sent, log.Append(log.Stream(0), storetest.Purchases(850))...)
	}
	read := log.After(events.Position{})
	storetest.RequireEvents(t, sent, read)
	require.NotSame(t, sent[0].Payload, read[0].Payload, "the oldest event is still in memory")
	require.Same(t, sent[len(sent)-1].Payload, read[len(sent)-1].Payload, "the newest event was decoded again")
}

func TestPositionsAreCheckedAgainstTheFile(t *testing.T) {
	folder := t.TempDir()
	writer := open(t, folder)
	writer.Append(writer.Stream(0), storetest.Purchases(3))
	writer.Append(writer.Stream(1), storetest.Purchases(3))
	all := writer.After(events.Position{})
	for i, e := range all {
		reader := openReadOnly(t, folder)
		foreign := events.Position{Major: e.Position.Major, Event: all[(i+1)%len(all)].ID}
		require.ErrorIs(t, storetest.FirstError(reader.Store.Follow(t.Context(), foreign)), events.ErrForeignPosition)
		storetest.RequireSame(t, all[i+1:], reader.After(e.Position))
	}
}

func BenchmarkStore(b *testing.B) {
	storetest.Benchmark(b, func(b *testing.B) events.Store {
		store, err := sqlite.Open(b.Context(), b.TempDir())
		require.NoError(b, err)
		return store
	})
}
