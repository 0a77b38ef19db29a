package logcopy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	"flashsale/events"
)

var errDiffers = errors.New("the logs differ")

// compare checks that all of copied repeats the beginning of original. It returns how far into original that goes.
func compare(ctx context.Context, original, copied span, report func(int64, events.Position)) (events.Position, int64, error) {
	nextPage, stop := iter.Pull2(original.pages(ctx))
	defer stop()
	reached, count := original.after, int64(0)
	var originals []events.Recorded
	var scratch [2][]byte
	for page, err := range copied.pages(ctx) {
		if err != nil {
			return reached, count, err
		}
		for _, e := range page {
			if len(originals) == 0 {
				if originals, err, _ = nextPage(); err != nil {
					return reached, count, err
				}
			}
			if len(originals) == 0 {
				return reached, count, fmt.Errorf("%w: the source ends before the target's %s", errDiffers, describe(e))
			}
			if !same(originals[0], e, &scratch) {
				return reached, count, fmt.Errorf("%w: the target's %s is not the source's %s", errDiffers, describe(e), describe(originals[0]))
			}
			reached, originals, count = originals[0].Position, originals[1:], count+1
		}
		report(count, reached)
	}
	return reached, count, nil
}

func same(a, b events.Recorded, scratch *[2][]byte) bool {
	if a.ID != b.ID || a.Stream != b.Stream || a.Revision != b.Revision || !a.Time.Equal(b.Time) ||
		a.Type() != b.Type() || !bytes.Equal(a.OriginalJSON, b.OriginalJSON) {
		return false
	}
	// Encoding is several times quicker than proto.Equal, but writes a map in any order.
	for i, payload := range []events.Payload{a.Payload, b.Payload} {
		size := payload.SizeVT()
		scratch[i] = slices.Grow(scratch[i][:0], size)[:size]
		if _, err := payload.MarshalToSizedBufferVT(scratch[i]); err != nil {
			return false
		}
	}
	return bytes.Equal(scratch[0], scratch[1]) || proto.Equal(a.Payload, b.Payload)
}

func describe(e events.Recorded) string {
	return fmt.Sprintf("event %s (%s, revision %d)", e.ID, e.Stream, e.Revision)
}
