package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// FormatVersion is the highest format of the log that this release reads.
const FormatVersion = domain.NewestFormat

// CheckFormat fails with ErrUnreadable if the log's format is above FormatVersion.
func CheckFormat(ctx context.Context, store Store) error {
	// Decoding is the check, so that running followers meet it too.
	_, err := ReadFormat(ctx, store)
	return err
}

// ReadFormat is the log's format.
func ReadFormat(ctx context.Context, store StreamReader) (int, error) {
	format, _, err := readFormat(ctx, store)
	return format, err
}

func readFormat(ctx context.Context, store StreamReader) (format int, head Revision, err error) {
	format, head = 1, NoStream
	err = store.ReadStream(ctx, FormatStream(), 0, func(page []Recorded) error {
		for _, e := range page {
			raised, _ := e.Payload.(*pb.LogFormatRaised)
			format, head = max(format, int(raised.GetVersion())), e.Revision
		}
		return nil
	})
	return format, head, err
}

// RaiseFormat brings the log to FormatVersion, after which earlier releases refuse it. It is safe to repeat.
func RaiseFormat(ctx context.Context, store Store) error {
	for {
		format, head, err := readFormat(ctx, store)
		if err != nil || format == FormatVersion {
			return err
		}
		raised := New(&pb.LogFormatRaised{Version: FormatVersion}, time.Now())
		if err := store.Append(ctx, FormatStream(), head, []Event{raised}); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

func checkFormat(payload Payload) error {
	if raised, ok := payload.(*pb.LogFormatRaised); ok && raised.GetVersion() > FormatVersion {
		return fmt.Errorf("%w: its format version is %d and this release reads up to %d; upgrade flashsale",
			ErrUnreadable, raised.GetVersion(), FormatVersion)
	}
	return nil
}
