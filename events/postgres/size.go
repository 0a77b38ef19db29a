package postgres

import (
	"context"
	"fmt"
)

// Size is the bytes of the log's table and its indexes, with the space in them that is free to be used again.
func (s *Store) Size(ctx context.Context) (bytes int64, err error) {
	err = s.table.call(ctx, func(ctx context.Context) error {
		return s.table.reads.QueryRow(ctx, `SELECT pg_total_relation_size('flashsale_log.appends')`).Scan(&bytes)
	})
	if err != nil {
		return 0, fmt.Errorf("read the size of the event log: %w", err)
	}
	return bytes, nil
}
