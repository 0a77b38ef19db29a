//go:build unix

package sqlite_test

import (
	"bytes"
	"database/sql"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"flashsale/events"
	"flashsale/events/sqlite"
	"flashsale/events/storetest"
	"flashsale/test/rig"
)

// crowd appends to the segments of some sales at random, and knows the position of every event in each.
type crowd struct {
	log       *storetest.Log
	random    *rand.Rand
	streams   []events.Stream
	positions map[events.Stream][]uint64
}

func newCrowd(log *storetest.Log, segments int, sales ...string) *crowd {
	c := &crowd{log: log, random: rand.New(rand.NewPCG(1, 2)), positions: map[events.Stream][]uint64{}}
	for _, sale := range sales {
		for segment := range segments {
			c.streams = append(c.streams, events.SegmentStream(sale, segment))
		}
	}
	return c
}

// commit gives half of the appends to the first stream, so that one round has many runs of it.
func (c *crowd) commit(t *testing.T, appends, size int) {
	t.Helper()
	last, batch := c.log.Last(), storetest.Purchases(size)
	runs, number := make([][]events.Recorded, appends), last.Major
	for i := range runs {
		stream := c.streams[c.random.IntN(2)*c.random.IntN(len(c.streams))]
		for _, e := range batch {
			number++
			runs[i] = append(runs[i], events.Recorded{Event: e, Stream: stream, Revision: events.Revision(len(c.positions[stream]))})
			c.positions[stream] = append(c.positions[stream], number)
		}
	}
	_, err := c.log.Store.Import(t.Context(), last, runs)
	require.NoError(t, err)
}

// check reads every stream's head and a page of it, and the first two streams whole.
func (c *crowd) check(t *testing.T, log *storetest.Log) {
	t.Helper()
	numbers := func(read []events.Recorded) (numbers []uint64) {
		for _, e := range read {
			numbers = append(numbers, e.Position.Major)
		}
		return numbers
	}
	for i, stream := range c.streams {
		want := c.positions[stream]
		require.EqualValues(t, len(want)-1, log.Head(stream), stream)
		if i < 2 {
			require.Equal(t, want, numbers(log.Read(stream, 0)), stream)
		}
		if len(want) > 0 {
			from := c.random.IntN(len(want))
			page, err := log.Store.ReadPage(t.Context(), stream, events.Revision(from), 500)
			require.NoError(t, err)
			require.Equal(t, want[from:min(from+500, len(want))], numbers(page), stream)
		}
	}
}

func queryNumber(t *testing.T, folder, query string) (number int) {
	t.Helper()
	db, err := sql.Open("sqlite", "file:"+filepath.Join(folder, "events.db")+"?mode=ro")
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&number))
	return number
}

const selectUnindexed = "SELECT max(number) - (SELECT through FROM indexed) FROM appends"

func TestStreamsAreWholeAtEveryStageOfTheIndex(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	c, reader := newCrowd(open(t, folder), 20, "a", "b"), openReadOnly(t, folder)
	for queryNumber(t, folder, "SELECT count(*) FROM stream_index") == 0 {
		c.commit(t, 400, 32)
	}
	require.Zero(t, queryNumber(t, folder, "SELECT through FROM indexed"), "one commit did a whole round")
	c.check(t, c.log)
	c.check(t, reader)

	// A kill in the middle of a round, which the next writer does again.
	folder = put(t, t.TempDir(), snapshot(t, folder))
	c.log, reader = open(t, folder), openReadOnly(t, folder)
	for queryNumber(t, folder, "SELECT through FROM indexed") == 0 {
		c.commit(t, 400, 32)
		require.Less(t, queryNumber(t, folder, selectUnindexed), 256<<10)
	}
	c.check(t, c.log)
	c.check(t, reader)

	// The sale has rows in the index and beyond it, and the reader knows both.
	c.log.Remove(c.log.Purge("b", 20))
	for _, stream := range c.streams[20:] {
		delete(c.positions, stream)
	}
	require.Zero(t, queryNumber(t, folder, "SELECT count(*) FROM stream_index WHERE stream LIKE 'segment-b.%'"))
	c.streams, c.streams[1] = c.streams[:21], c.streams[20]
	c.check(t, c.log)
	c.check(t, reader)

	c.log.Append(c.streams[0], storetest.Purchases(1))
	require.NoError(t, c.log.Store.Close())
	require.Zero(t, queryNumber(t, folder, selectUnindexed), "after a stop")
}

// A start indexes a long backlog in parts, and the round that was killed has left runs beyond the first part.
func TestStreamsAreWholeAfterAKillInARoundThatIsLongerThanAPart(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	c := newCrowd(open(t, folder), 20, "a", "b")
	c.commit(t, 700, 400)
	c.commit(t, 100, 400)
	require.Zero(t, queryNumber(t, folder, "SELECT through FROM indexed"))
	require.Greater(t, queryNumber(t, folder, "SELECT max(number) FROM stream_index"), 256<<10)

	folder = put(t, t.TempDir(), snapshot(t, folder))
	c.log = open(t, folder)
	require.Zero(t, queryNumber(t, folder, selectUnindexed))
	for range c.streams {
		c.streams = append(c.streams[1:], c.streams[0]) // Only the first two are read whole.
		c.check(t, c.log)
	}
}

func TestACommitWritesNoMoreForManyStreamsThanForOne(t *testing.T) {
	t.Parallel()
	written := func(segments int, sales ...string) int {
		folder := t.TempDir()
		c := newCrowd(open(t, folder), segments, sales...)
		c.commit(t, 20_000, 1)
		tamper(t, folder, "PRAGMA wal_checkpoint(TRUNCATE)")
		c.commit(t, 1000, 1)
		return len(snapshot(t, folder)["events.db-wal"])
	}
	require.Less(t, written(250, "a", "b", "c", "d"), written(1, "a")*11/10)
}

func TestAnOlderLogIsReadAsItIsAndThenIndexed(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	c := newCrowd(open(t, folder), 4, "a", "b")
	c.commit(t, 300, 1)
	c.log.Remove(c.log.Purge("b", 4))
	for _, stream := range c.streams[4:] {
		delete(c.positions, stream)
	}
	c.streams = c.streams[:4]
	c.commit(t, 700, 400)
	require.NoError(t, c.log.Store.Close())
	tamper(t, folder, `DROP TABLE stream_index; DROP TABLE indexed; DELETE FROM goose_db_version WHERE version_id > 1;
		CREATE UNIQUE INDEX appends_by_stream ON appends (stream, revision)`)
	c.check(t, openReadOnly(t, folder))

	var progress bytes.Buffer
	store, err := sqlite.OpenWithLogger(t.Context(), folder, slog.New(slog.NewTextHandler(&progress, nil)))
	require.NoError(t, err)
	require.Regexp(t, `(?s)"indexing the event log" indexed=0 events=280\d+.*"indexed the event log"`, progress.String())
	require.Zero(t, queryNumber(t, folder, selectUnindexed))
	c.check(t, storetest.On(t, store))
}

func TestDamageThatTheIndexMeetsIsNeverSkipped(t *testing.T) {
	for name, damage := range map[string]string{
		"a cut run":       "UPDATE stream_index SET earlier = substr(earlier, 1, 1)",
		"a lost last row": "DELETE FROM appends WHERE number = 6",
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			log := open(t, folder)
			stream := log.Stream(0)
			for range 3 {
				log.Append(stream, storetest.Purchases(2))
			}
			require.NoError(t, log.Store.Close())
			tamper(t, folder, damage)
			_, err := openReadOnly(t, folder).Store.ReadPage(t.Context(), stream, 4, 10)
			require.ErrorIs(t, err, events.ErrUnreadable)
		})
	}
}

func TestAStreamHasEveryEventThatTheLogHasShown(t *testing.T) {
	const appends = 1000
	log := open(t, t.TempDir())
	stream := log.Stream(0)
	writing, ctx := errgroup.WithContext(t.Context())
	writing.Go(func() (err error) {
		for i := events.Revision(0); i < appends && err == nil; i++ {
			err = events.Commit(ctx, log.Store, stream, i-1, storetest.Purchases(1), events.Guard{})
		}
		return err
	})
	for shown := uint64(0); shown < appends && ctx.Err() == nil; {
		shown = log.Last().Major
		require.GreaterOrEqual(t, uint64(log.Head(stream)+1), shown)
	}
	require.NoError(t, writing.Wait())
}
