package logcopy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	"flashsale/events"
)

var errDiffers = errors.New("the logs differ")

// keptEvents steps through the events of a span that no purge drops.
type keptEvents struct {
	purges   *purges
	nextPage func() ([]events.Recorded, error, bool)
	page     []events.Recorded
}

// peek is nil at the end.
func (k *keptEvents) peek(ctx context.Context) (_ *events.Recorded, err error) {
	for ; ; k.page = k.page[1:] {
		if len(k.page) == 0 {
			if k.page, err, _ = k.nextPage(); len(k.page) == 0 {
				return nil, err
			}
		}
		if dropped, err := k.purges.drops(ctx, &k.page[0]); err != nil || !dropped {
			return &k.page[0], err
		}
	}
}

// match takes the next event if it is the same as a copy. It reports false if a new purge drops that copy.
func (k *keptEvents) match(ctx context.Context, copied *events.Recorded, scratch *[2][]byte) (events.Position, bool, error) {
	for {
		original, err := k.peek(ctx)
		if err != nil {
			return events.Position{}, false, err
		}
		if original != nil && same(*original, *copied, scratch) {
			k.page = k.page[1:]
			return original.Position, true, nil
		}
		if dropped, err := k.purges.dropsNow(ctx, copied); err != nil || dropped {
			return events.Position{}, false, err
		}
		if original == nil {
			return events.Position{}, false, fmt.Errorf("%w: the source ends before the target's %s", errDiffers, describe(*copied))
		}
		if dropped, err := k.purges.dropsNow(ctx, original); err != nil || !dropped {
			return events.Position{}, false, cmp.Or(err, fmt.Errorf("%w: the target's %s is not the source's %s", errDiffers, describe(*copied), describe(*original)))
		}
	}
}

// compare checks that all of copied repeats the beginning of original, but for purged sales. It returns how far into
// original that goes. If whole is set, that must be all of it.
func (c *copier) compare(ctx context.Context, original, copied span, whole bool, report func(int64, events.Position)) (events.Position, int64, error) {
	nextPage, stop := iter.Pull2(original.pages(ctx))
	defer stop()
	originals := keptEvents{purges: &c.purges, nextPage: nextPage}
	reached, count := original.after, int64(0)
	var scratch [2][]byte
	for page, err := range copied.pages(ctx) {
		if err != nil {
			return reached, count, err
		}
		for i := range page {
			e := &page[i]
			c.next[e.Stream] = e.Revision + 1
			if dropped, err := c.purges.drops(ctx, e); err != nil {
				return reached, count, err
			} else if dropped {
				continue
			}
			if at, matched, err := originals.match(ctx, e, &scratch); err != nil {
				return reached, count, err
			} else if matched {
				if reached, count = at, count+1; e.Time.After(c.latest) {
					c.latest = e.Time
				}
			}
		}
		report(count, reached)
	}
	for whole {
		lacking, err := originals.peek(ctx)
		if err != nil || lacking == nil {
			return reached, count, err
		}
		if dropped, err := c.purges.dropsNow(ctx, lacking); err != nil || !dropped {
			return reached, count, cmp.Or(err, errors.New("the target ends before the source does"))
		}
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
