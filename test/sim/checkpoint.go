package sim

import (
	"context"

	"google.golang.org/protobuf/proto"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// saveAgenda replaces the checkpoint that all nodes start from.
func (n *node) saveAgenda() {
	if n.followed == 0 {
		return
	}
	var err error
	if n.w.store.checkpoint, err = proto.Marshal(n.agenda.Checkpoint(n.w.store.log[n.followed-1].Position, n.now())); err != nil {
		n.w.violate("the agenda cannot be saved: %v", err)
	}
}

// recount reads what the agenda lacks of the sale. The agenda takes that later, when it may have moved on.
func (n *node) recount() {
	w, life := n.w, n.life
	for _, recount := range n.agenda.Recounts() {
		read := func(stream events.Stream) events.Pages { return w.store.ReadStream(context.Background(), stream, 0) }
		if !w.chance(0.5) || recount.Read(read) != nil {
			continue
		}
		w.after(w.upTo(3*pokeInterval), func() {
			if n.life == life {
				n.agenda.Recounted(recount)
				w.result.Counts["an agenda recounts a sale"]++
			}
		})
	}
}

// restoreAgenda starts from the checkpoint if the log has its event, and otherwise from the first.
func (n *node) restoreAgenda() {
	n.agenda, n.followed = rules.NewAgenda(), 0
	s := n.w.store
	if s.checkpoint == nil {
		return
	}
	var stored pb.AgendaCheckpoint
	if err := proto.Unmarshal(s.checkpoint, &stored); err != nil {
		n.w.violate("the checkpoint cannot be read: %v", err)
	}
	switch agenda, at, err := rules.RestoreAgenda(&stored); {
	case err != nil:
		n.w.violate("the checkpoint cannot be restored: %v", err)
	case int(at.Major) <= len(s.log) && s.log[at.Major-1].Position == at:
		n.agenda, n.followed = agenda, int(at.Major)
		n.w.result.Counts["a node starts from a checkpoint"]++
	}
}
