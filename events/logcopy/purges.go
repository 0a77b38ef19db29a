package logcopy

import (
	"context"
	"errors"
	"fmt"

	"flashsale/events"
)

// purges is what is known of the source's purges. Of a sale that is being removed, a copy has only the last SalePurged.
type purges struct {
	source events.Store
	// of has the zero Purge for a sale that is being copied whole.
	of map[string]events.Purge
}

// drops reports whether an event, of either log, is left out.
func (p *purges) drops(ctx context.Context, e *events.Recorded) (bool, error) {
	purge, known := p.of[e.Stream.Sale]
	if !known {
		return p.dropsAtFirst(ctx, e)
	}
	return purge.Sale != "" && e.ID != purge.Position.Event, nil
}

// dropsAtFirst keeps a purged sale whose removal has not begun, since that waits for a follower which lacks its events.
func (p *purges) dropsAtFirst(ctx context.Context, e *events.Recorded) (bool, error) {
	if dropped, err := p.dropsNow(ctx, e); err != nil || p.of[e.Stream.Sale].Sale == "" {
		return dropped, err
	}
	first, _, err := events.ReadFirst(ctx, p.source, events.SaleStream(e.Stream.Sale))
	if err != nil {
		return false, fmt.Errorf("read the source: %w", err)
	}
	if first.Revision == 0 && first.ID != p.of[e.Stream.Sale].Position.Event {
		p.of[e.Stream.Sale] = events.Purge{}
	}
	return p.drops(ctx, e)
}

// dropsNow asks the source again, since a purge that has begun meanwhile would explain an event that is missing.
func (p *purges) dropsNow(ctx context.Context, e *events.Recorded) (bool, error) {
	if e.Stream.Kind == events.KindFormat {
		return false, nil
	}
	purge, found, err := events.ReadPurge(ctx, p.source, e.Stream.Sale)
	if err != nil && !errors.Is(err, events.ErrEventsLost) {
		return false, fmt.Errorf("read the source: %w", err)
	}
	if !found {
		purge = events.Purge{}
	}
	p.of[e.Stream.Sale] = purge
	return p.drops(ctx, e)
}

// lastAfter learns of the purges after a position, and returns that of the last, or else the same position.
func (p *purges) lastAfter(ctx context.Context, after events.Position) (events.Position, error) {
	for page, err := range events.ReadAll(ctx, p.source, after) {
		if err != nil {
			return after, fmt.Errorf("look for purges since the copy began: %w", err)
		}
		for i := range page {
			if purge, ok := events.PurgeOf(&page[i]); ok {
				p.of[purge.Sale], after = purge, purge.Position
			}
		}
	}
	return after, nil
}

// carryOut removes what the target has of purged sales, from an earlier copy or from before their purge.
func (p *purges) carryOut(ctx context.Context, target events.Store) error {
	var owed []events.Purge
	for sale, purge := range p.of {
		if purge.Sale == "" {
			continue
		}
		copied, found, err := events.ReadPurge(ctx, target, sale)
		if err != nil {
			return fmt.Errorf("read the purge of %s in the target: %w", sale, err)
		}
		if found {
			owed = append(owed, copied)
		}
	}
	if err := events.RemoveAll(ctx, target, owed...); err != nil {
		return fmt.Errorf("remove the purged sales from the target: %w", err)
	}
	return nil
}
