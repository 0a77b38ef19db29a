package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"flashsale/events"
	"flashsale/events/internal/rowlog"
)

const (
	selectOldest = `SELECT oldest.* FROM unnest($1::text[]) AS asked (name), LATERAL (
			SELECT number, octet_length(data) FROM flashsale_log.appends WHERE stream = name COLLATE "C" ORDER BY revision LIMIT $2
		) AS oldest ORDER BY number`
	selectWithHoles = `SELECT number, last_id, stream, revision, data FROM flashsale_log.appends WHERE number = ANY ($1::bigint[] || ARRAY(
			SELECT beside.number FROM unnest($1::bigint[]) AS asked (wanted), LATERAL (
				(SELECT number, stream FROM flashsale_log.appends WHERE number < wanted ORDER BY number DESC LIMIT 1) UNION ALL
				(SELECT number, stream FROM flashsale_log.appends WHERE number > wanted ORDER BY number LIMIT 1)
			) AS beside WHERE beside.stream = $2
		)) ORDER BY number`
	callReplace = `CALL flashsale_log.replace_rows($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, NULL, NULL, NULL)`
	callInsert  = `CALL flashsale_log.insert_row($1, $2, $3, $4, $5, $6, NULL, NULL, NULL)`
)

func (t *table) Oldest(ctx context.Context, streams []string, each int) (extents []rowlog.Extent, err error) {
	err = t.query(ctx, t.reads, selectOldest, []any{streams, each}, func(cursor pgx.Rows) (err error) {
		extents, err = pgx.CollectRows(cursor, pgx.RowToStructByPos[rowlog.Extent])
		return err
	})
	return extents, err
}

func (t *table) WithHolesBeside(ctx context.Context, numbers []int64) ([]rowlog.Row, error) {
	return t.queryRows(ctx, selectWithHoles, rowlog.LogColumns, numbers, rowlog.HoleStream)
}

// rowColumns is rows as a procedure takes them.
type rowColumns struct {
	numbers, revisions, sizes []int64
	ids, payloads             [][]byte
	streams                   []string
}

func columnsOf(rows []rowlog.Row) (c rowColumns) {
	for _, row := range rows {
		c.numbers, c.revisions, c.sizes = append(c.numbers, row.Number), append(c.revisions, row.Revision), append(c.sizes, int64(len(row.Data)))
		c.ids, c.payloads, c.streams = append(c.ids, row.ID), append(c.payloads, row.Data), append(c.streams, row.Stream)
	}
	return c
}

func (t *table) Replace(ctx context.Context, purge events.Position, old, replacements []rowlog.Row) error {
	if len(old) == 0 {
		return nil
	}
	was, now := columnsOf(old), columnsOf(replacements)
	_, err := t.change(ctx, callReplace, int64(purge.Major), purge.Event[:], was.numbers, was.ids, was.streams, was.sizes,
		now.numbers, now.ids, now.streams, now.revisions, now.payloads)
	return err
}

func (t *table) Insert(ctx context.Context, after events.Position, row rowlog.Row) (bool, error) {
	return t.change(ctx, callInsert, int64(after.Major), after.Event[:], row.ID, row.Stream, row.Revision, row.Data)
}
