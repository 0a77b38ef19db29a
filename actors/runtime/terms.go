package runtime

import (
	"flashsale/actors/machine"
	"flashsale/events"
)

// termsBySale keeps one copy of a sale's list for as long as any of its segments lives on the node.
type termsBySale map[string]sharedTerms

type sharedTerms struct {
	*machine.SharedTerms
	segments int
}

// join is nil for a sale's own actor, which folds its stream anyway.
func (t termsBySale) join(actor events.Stream) *machine.SharedTerms {
	if actor.Kind != events.KindSegment {
		return nil
	}
	shared := t[actor.Sale]
	if shared.segments == 0 {
		shared.SharedTerms = machine.NewSharedTerms()
	}
	shared.segments++
	t[actor.Sale] = shared
	return shared.SharedTerms
}

func (t termsBySale) leave(actor events.Stream) {
	if actor.Kind != events.KindSegment {
		return
	}
	shared := t[actor.Sale]
	shared.segments--
	if t[actor.Sale] = shared; shared.segments == 0 {
		delete(t, actor.Sale)
	}
}
