package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
)

const callAppend = `CALL flashsale_log.append(
	$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, NULL, NULL, NULL, NULL, NULL)`

var errNewEpoch = errors.New("the server has been promoted or restored")

// appendColumns is a group of appends as the procedure takes it.
type appendColumns struct {
	streams                                             []string
	streamIndexes, expected, counts, systems, timelines []int64
	// pgx would encode a [][]byte by reflection.
	lastIDs, payloads, afterIDs pgtype.FlatArray[[]byte]
	// indexOf is the first append to each stream, counted from 1.
	indexOf map[string]int64

	needIndexes, needRevisions []int64
	needStreams                []string
	needIDs                    pgtype.FlatArray[[]byte]
}

func (c *appendColumns) add(a *rowlog.Append, current events.Epoch) {
	epoch, after := cmp.Or(a.Guard.Epoch, current), []byte{}
	if a.Guard.After != uuid.Nil {
		after = a.Guard.After[:]
	}
	c.streams, c.expected, c.counts = append(c.streams, a.Stream), append(c.expected, int64(a.Expected)), append(c.counts, a.Count())
	first, repeated := c.indexOf[a.Stream]
	if !repeated {
		first = int64(len(c.streams))
		c.indexOf[a.Stream] = first
	}
	c.streamIndexes = append(c.streamIndexes, first)
	c.lastIDs, c.payloads, c.afterIDs = append(c.lastIDs, a.LastID()), append(c.payloads, a.Data), append(c.afterIDs, after)
	c.systems, c.timelines = append(c.systems, int64(epoch.System)), append(c.timelines, epoch.Timeline)
	for _, need := range a.Guard.Needs {
		c.needIndexes, c.needStreams = append(c.needIndexes, int64(len(c.streams))), append(c.needStreams, need.Stream.String())
		c.needRevisions, c.needIDs = append(c.needRevisions, int64(need.Revision)), append(c.needIDs, need.ID[:])
	}
}

func (t *table) Write(ctx context.Context, group []*rowlog.Append, onlyAfter *events.Position) (events.Position, error) {
	current := t.epochs.State().Current
	c := appendColumns{indexOf: make(map[string]int64, len(group))}
	for _, a := range group {
		c.add(a, current)
	}
	var afterNumber *int64
	var afterID []byte
	if onlyAfter != nil {
		afterNumber, afterID = new(int64(onlyAfter.Major)), onlyAfter.Event[:]
	}
	var before rowlog.Row
	var written []bool
	var found epochColumns
	err := t.call(ctx, func(ctx context.Context) error {
		return t.urgent.AcquireFunc(ctx, func(connection *pgxpool.Conn) error {
			err := connection.QueryRow(ctx, callAppend, c.streams, c.streamIndexes, c.expected, c.counts, c.lastIDs, c.payloads,
				c.systems, c.timelines, c.afterIDs, c.needIndexes, c.needStreams, c.needRevisions, c.needIDs, afterNumber, afterID,
			).Scan(&before.Number, &before.ID, &written, &found.system, &found.timeline)
			if err == nil && !slices.Contains(written, true) {
				// The rows in the way may be from a commit whose wait for the standbys was cut short, and buyers will
				// be answered from them.
				_, err = connection.Exec(ctx, callAwaitStandbys, true)
			}
			// Meeting the epoch after the commit also catches one that ended meanwhile.
			return cmp.Or(err, checkReplicated(connection.Conn().PgConn()), t.epochs.Meet(found.epoch()))
		})
	})
	switch {
	case malformed(err):
		return events.Position{}, fmt.Errorf("%w: %w", events.ErrBadAppend, err)
	case err != nil:
		return events.Position{}, err
	case current != events.Epoch{} && found != epochColumns{} && found.epoch() != current:
		return events.Position{}, errNewEpoch
	}
	t.confirmedAt.Store(new(time.Now()))
	for i, a := range group {
		a.Written = written[i]
	}
	return before.Position(), nil
}

// malformed reports whether the server has refused the data itself, and so will refuse it again.
func malformed(err error) bool {
	const dataException, checkViolation, notNullViolation = "22", "23514", "23502"
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code[:2] == dataException || hasCode(err, checkViolation, notNullViolation)
}
