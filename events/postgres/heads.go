package postgres

import (
	"context"
	"fmt"

	"flashsale/events"
)

const selectHeads = `SELECT array(
	SELECT coalesce((SELECT revision FROM flashsale_log.appends WHERE stream = name COLLATE "C" ORDER BY revision DESC LIMIT 1), -1)
	FROM unnest($1::text[]) WITH ORDINALITY AS asked (name, place) ORDER BY place)`

type headQuery struct {
	stream string
	head   events.Revision
}

// Head shares one query with the other calls that are waiting. It never joins a query that has already begun.
func (t *table) Head(ctx context.Context, stream string) (events.Revision, error) {
	query := &headQuery{stream: stream}
	if err := t.heads.Do(ctx, query, len(stream)); err != nil {
		return events.NoStream, fmt.Errorf("read the head of %s: %w", stream, err)
	}
	return query.head, nil
}

func (t *table) readHeads(group []*headQuery) error {
	streams := make([]string, len(group))
	for i, query := range group {
		streams[i] = query.stream
	}
	var heads []int64
	err := t.call(t.life, func(ctx context.Context) error {
		return t.urgent.QueryRow(ctx, selectHeads, streams).Scan(&heads)
	})
	for i, head := range heads {
		group[i].head = events.Revision(head)
	}
	return err
}
