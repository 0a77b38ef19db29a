package events

import (
	"context"
	"fmt"

	pb "flashsale/proto/flashsale/v1"
)

// FormatVersion is the highest format of the log that this release reads.
const FormatVersion = 1

// CheckFormat fails with ErrUnreadable if the log's format is above FormatVersion.
func CheckFormat(ctx context.Context, store Store) error {
	// Decoding is the check, so that running followers meet it too.
	return store.ReadStream(ctx, FormatStream(), 0, func([]Recorded) error { return nil })
}

func checkFormat(payload Payload) error {
	if raised, ok := payload.(*pb.LogFormatRaised); ok && raised.GetVersion() > FormatVersion {
		return fmt.Errorf("%w: its format version is %d and this release reads up to %d; upgrade flashsale",
			ErrUnreadable, raised.GetVersion(), FormatVersion)
	}
	return nil
}
