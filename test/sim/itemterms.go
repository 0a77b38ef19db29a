package sim

import (
	"slices"
	"time"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// drawOwnTerms has items start in the first half of the faults and end later, so that any two draws make a window.
func (w *world) drawOwnTerms(id string) *pb.TermsPatch_ItemPatch {
	patch := &pb.TermsPatch_ItemPatch{Id: id}
	if w.chance(0.5) {
		patch.PerUserLimit = new(w.drawLimit())
	}
	if w.chance(0.5) {
		if patch.StartsAt = new(pb.TermsPatch_Time); w.chance(0.8) {
			patch.StartsAt.Time = drawTime(w.upTo(faultPeriod / 2))
		}
	}
	if w.chance(0.5) {
		if patch.EndsAt = new(pb.TermsPatch_Time); w.chance(0.8) {
			patch.EndsAt.Time = drawTime(faultPeriod/2 + time.Millisecond + w.upTo(faultPeriod/2))
		}
	}
	return patch
}

func (w *world) giveOwnTerms(items []*pb.Item) {
	for _, item := range items {
		own := w.drawOwnTerms(item.GetId())
		item.PerUserLimit, item.StartsAt, item.EndsAt = domain.OwnLimit(own.GetPerUserLimit()), own.GetStartsAt().GetTime(), own.GetEndsAt().GetTime()
	}
}

func (w *world) planOwnTerms() {
	for range w.random.IntN(4) {
		own := w.drawOwnTerms(itemIDs[w.random.IntN(w.catalog.opening)])
		w.after(w.upTo(faultPeriod), func() { w.patch(&pb.TermsPatch{Items: []*pb.TermsPatch_ItemPatch{own}}, func() {}) })
	}
}

// reopenItems checks that the entries for items that have ended are closed with no traffic, and then clears the ends.
func (w *world) reopenItems() {
	l := w.ledger
	w.runUntil("the end of every entry for an item that has ended", maxSkew+serveWithin, func() bool {
		return !slices.ContainsFunc(l.waiting(), func(e *entry) bool { return ownTermsOf(l.lastTerms(), e.item).GetEndsAt() != nil })
	})
	patch := new(pb.TermsPatch)
	for _, id := range itemIDs[:w.catalog.opening] {
		patch.Items = append(patch.Items, &pb.TermsPatch_ItemPatch{Id: id, EndsAt: new(pb.TermsPatch_Time)})
	}
	w.mustPatch(patch)
}

// openItemLater has nodes that have just started, and get no request, serve an entry when its item opens.
func (w *world) openItemLater(item int) {
	starts := &pb.TermsPatch_Time{Time: drawTime(w.now.Sub(epoch) + 2*time.Second)}
	w.mustPatch(&pb.TermsPatch{Items: []*pb.TermsPatch_ItemPatch{{Id: itemIDs[item], StartsAt: starts}}})
	w.result.Counts["an entry waits for its item's start"]++
}

// awaitItemStarts lets every node's clock pass them.
func (w *world) awaitItemStarts() {
	for item := range w.catalog.opening {
		w.runFor(max(0, ownTermsOf(w.ledger.lastTerms(), item).GetStartsAt().AsTime().Add(maxSkew).Sub(w.now)))
	}
}
