package relay

import (
	"context"

	"flashsale/events"
)

// progress writes the checkpoints of one attempt to publish.
type progress struct {
	relay  *Relay
	groups groups
	saved  checkpoint
	// log is as much as this attempt has read of it.
	log identity
	// offsets are those of the next mark, or nil. Their payments have had their effect by the position due.
	offsets map[int32]int64
	due     events.Position
}

// prepareMark may fail, since a mark that is missing only means going further back.
func (p *progress) prepareMark(ctx context.Context, published events.Position) {
	if p.offsets != nil || published.IsZero() || p.marked(published) {
		return
	}
	offsets, err := p.groups.paymentOffsets()
	if err != nil {
		return
	}
	if p.due, err = p.relay.store.Last(ctx); err == nil {
		p.offsets = offsets
	}
}

func (p *progress) marked(position events.Position) bool {
	marks := p.saved.Marks
	return len(marks) > 0 && marks[len(marks)-1].position() == position
}

func (p *progress) save(ctx context.Context, published events.Position) error {
	next := checkpoint{position: published, lineage: p.saved.lineage}
	marking := p.offsets != nil && published.Compare(p.due) >= 0
	if marking {
		next.Marks = addMark(next.Marks, mark{Position: published.String(), Offsets: p.offsets})
	} else if published == p.saved.position {
		return nil
	}
	if p.relay.identify(ctx, &p.log) == nil { // Or the next save tries again.
		next.identity = next.updated(p.log)
	}
	if err := p.relay.saveCheckpoint(next); err != nil {
		return err
	}
	if p.saved = next; marking {
		p.offsets = nil
	}
	return nil
}
