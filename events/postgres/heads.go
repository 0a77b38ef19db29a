package postgres

import (
	"context"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
)

const (
	// A head comes with at most so many rows, of at most so many bytes each. That covers most sales' own streams, and
	// keeps a long read out of the query that buyers wait for.
	firstRows, firstRowBytes = 8, 8 << 10
	// noRows is a revision that no stream reaches.
	noRows events.Revision = math.MaxInt64

	headsAndRows = `index, coalesce(head.revision, -1), head.last_id, coalesce(early.number, 0), coalesce(early.revision, 0), early.data
		FROM unnest($1::text[], $2::bigint[]) WITH ORDINALITY AS asked (name, start, index)
		LEFT JOIN LATERAL (
			SELECT revision, last_id FROM flashsale_log.appends WHERE stream = name COLLATE "C" ORDER BY revision DESC LIMIT 1
		) AS head ON true
		LEFT JOIN LATERAL (
			SELECT number, revision, CASE WHEN octet_length(data) <= $4 THEN data END AS data FROM flashsale_log.appends
			WHERE start <= head.revision AND stream = name COLLATE "C" AND revision >= start ORDER BY revision LIMIT $3
		) AS early ON true`
	selectHeads = `SELECT epoch.*, heads.* FROM flashsale_log.epoch() AS epoch, (SELECT ` + headsAndRows + `) AS heads ORDER BY 3, 7`
	// A reader may be on a standby, or on a log that has not been migrated.
	selectHeadsToRead = `SELECT 0, 0, ` + headsAndRows + ` ORDER BY 3, 7`
)

// headQuery asks for a stream's head, and for its first rows from a revision on.
type headQuery struct {
	stream string
	from   events.Revision

	head events.Ref
	rows []rowlog.Row
	// cut is set once a row has come without its data. Those after it would look like a gap.
	cut bool
}

var _ rowlog.Starter = (*table)(nil)

func (t *table) Head(ctx context.Context, stream string) (events.Revision, error) {
	head, _, err := t.readHead(ctx, stream, noRows)
	return head.Revision, err
}

func (t *table) Start(ctx context.Context, stream string, from events.Revision) (events.Revision, []rowlog.Row, error) {
	head, rows, err := t.readHead(ctx, stream, from)
	return head.Revision, rows, err
}

// readHead shares one query with the other calls that are waiting. It never joins a query that has already begun.
func (t *table) readHead(ctx context.Context, stream string, from events.Revision) (events.Ref, []rowlog.Row, error) {
	query, weight := &headQuery{stream: stream, from: from}, len(stream)
	if from != noRows {
		weight += firstRowBytes
	}
	if err := t.heads.Do(ctx, query, weight); err != nil {
		return events.Ref{Revision: events.NoStream}, nil, fmt.Errorf("read the head of %s: %w", stream, err)
	}
	return query.head, query.rows, nil
}

func (t *table) readHeads(group []*headQuery) error {
	streams, starts := make([]string, len(group)), make([]int64, len(group))
	for i, query := range group {
		streams[i], starts[i] = query.stream, int64(query.from)
	}
	statement := selectHeads
	if t.readOnly {
		statement = selectHeadsToRead
	}
	return t.query(t.life, t.urgent, statement, []any{streams, starts, firstRows, firstRowBytes}, func(cursor pgx.Rows) error {
		var found epochColumns
		var index, head int64
		var id []byte
		var row rowlog.Row
		columns := []any{&found.system, &found.timeline, &index, &head, &id, &row.Number, &row.Revision, &row.Data}
		_, err := pgx.ForEachRow(cursor, columns, func() error {
			query := group[index-1]
			query.head.Revision = events.Revision(head)
			copy(query.head.ID[:], id)
			if query.cut = query.cut || row.Data == nil; !query.cut {
				query.rows = append(query.rows, row)
			}
			return nil
		})
		if err != nil {
			return err
		}
		return t.epochs.Meet(found.epoch())
	})
}
