package rowlog

import (
	"context"

	"flashsale/events"
)

// Starter is a Table on a server, where a round trip costs more than a few rows do.
type Starter interface {
	// Start is Head, with the first few of the rows that StreamRows would read from a revision on. It may leave out all.
	Start(ctx context.Context, stream string, from events.Revision) (events.Revision, []Row, error)
}

// start begins the read of a stream.
func (l *Log) start(ctx context.Context, stream string, from events.Revision) (events.Revision, []Row, error) {
	if table, remote := l.table.(Starter); remote {
		return table.Start(ctx, stream, from)
	}
	head, err := l.table.Head(ctx, stream)
	return head, nil, err
}
