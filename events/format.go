package events

import (
	"cmp"
	"context"
	"errors"
	"time"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// FormatVersion is the highest format of the log that this release reads, and the only one that it writes.
const FormatVersion = domain.NewestFormat

// LogID names a log. Its copies, backups and standbys have the same name, and no purge changes it.
type LogID string

// Format is what the format stream says of its log.
type Format struct {
	Version int
	// Log is empty while Version is 1, which in a running node means that the log has no events.
	Log LogID

	head Revision
}

// ReadFormat fails with ErrUnreadable if the log's format is above FormatVersion. Decoding is that check, so running
// followers meet it too.
func ReadFormat(ctx context.Context, store StreamReader) (Format, error) {
	format := Format{Version: 1, head: NoStream}
	for page, err := range store.ReadStream(ctx, FormatStream(), 0) {
		if err != nil {
			return Format{}, err
		}
		for _, e := range page {
			raised, _ := e.Payload.(*pb.LogFormatRaised)
			format.Version, format.head = max(format.Version, int(raised.GetVersion())), e.Revision
			format.Log = cmp.Or(format.Log, LogID(raised.GetLogId()), LogID(e.ID.String()))
		}
	}
	return format, nil
}

// RaiseFormat brings the log to FormatVersion, after which earlier releases refuse it. It is safe to repeat, and
// writes nothing to a log that has that format.
func RaiseFormat(ctx context.Context, store Store) error {
	for {
		format, err := ReadFormat(ctx, store)
		if err != nil || format.Version == FormatVersion {
			return err
		}
		raised := &pb.LogFormatRaised{Version: FormatVersion}
		if format.Log == "" {
			// The name comes from the first event, so that copies which are raised apart agree on it.
			if first, found, err := firstOf(ReadAll(ctx, store, Position{})); err != nil {
				return err
			} else if found {
				raised.LogId = first.ID.String()
			}
		}
		err = Commit(ctx, store, FormatStream(), format.head, []Event{New(raised, time.Now())}, Guard{})
		if err != nil && !errors.Is(err, ErrConflict) {
			return err
		}
	}
}
