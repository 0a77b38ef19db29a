package runtime

import (
	"flashsale/actors/lists"
	"flashsale/events"
)

// listsBySale keeps one copy of a sale's list for as long as any of its segments lives on the node.
type listsBySale map[string]sharedList

type sharedList struct {
	*lists.Copy
	segments int
}

// join is nil for a sale's own actor, which folds its stream anyway.
func (t listsBySale) join(actor events.Stream) *lists.Copy {
	if actor.Kind != events.KindSegment {
		return nil
	}
	shared := t[actor.Sale]
	if shared.segments == 0 {
		shared.Copy = lists.NewCopy()
	}
	shared.segments++
	t[actor.Sale] = shared
	return shared.Copy
}

func (t listsBySale) leave(actor events.Stream) {
	if actor.Kind != events.KindSegment {
		return
	}
	shared := t[actor.Sale]
	shared.segments--
	if t[actor.Sale] = shared; shared.segments == 0 {
		delete(t, actor.Sale)
	}
}
