package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Some sales have fillers among the items that buyers ask for. Fillers have no stock. They make the list too long for one
// event or too heavy for one append, and give the other items large indexes.

// heavyName takes 42 kB in JSON.
var heavyName = strings.Repeat("\x01", 7000)

func (w *world) drawFillers(terms *pb.Terms) (fillers []*pb.Item) {
	count, name, batch := 257+w.random.IntN(400), "", w.unique()
	if w.chance(0.2) { // Writing these is slow.
		count, name = 26+w.random.IntN(30), heavyName
	}
	for n := range count {
		fillers = append(fillers, &pb.Item{Id: fmt.Sprint(batch, "-", n), Name: name, Price: w.drawItemPrice(terms)})
	}
	return fillers
}

// lengthen leaves a sale of one item as it is, since its buyers need not name that.
func (w *world) lengthen(terms *pb.Terms) {
	if w.catalog.opening < 2 || !w.chance(0.2) {
		return
	}
	fillers, at := w.drawFillers(terms), 0
	for _, item := range terms.GetItems() {
		at += w.random.IntN(len(fillers) - at + 1)
		fillers, at = slices.Insert(fillers, at, item), at+1
	}
	terms.Items = fillers
}

// growList adds fillers, by a patch that nobody repeats.
func (w *world) growList() {
	patch := new(pb.TermsPatch)
	for _, item := range w.drawFillers(w.ledger.terms[0]) {
		patch.Items = append(patch.Items, &pb.TermsPatch_ItemPatch{Id: item.GetId(), Name: &item.Name, Price: item.Price})
	}
	w.patch(patch, func() {})
	w.catalog.growth[patch.GetCommandId()] = patch.GetItems()
}

// describeWhileCreating must find no sale, or the whole one.
func (w *world) describeWhileCreating() {
	request := &pb.Request{Kind: &pb.Request_Describe{Describe: new(pb.Signal)}}
	w.client(message{to: events.SaleStream(saleID), request: request}, func(reply *pb.Reply) bool {
		if told := reply.GetSale().GetTerms(); reply.GetRefusal() == nil && len(told.GetItems()) < len(w.catalog.requested.GetItems()) {
			w.violate("a sale is shown with %d of its items", len(told.GetItems()))
		}
		return true
	})
}

// crashInList follows an append, which may have left a creation, a change of items or an adjustment unfinished.
func (w *world) crashInList(last events.Event) {
	_, changing := last.Payload.(*pb.ItemsChanged)
	if !changing && w.ledger.terms != nil && w.ledger.unadjusted == (units{}) || !w.conditions.faulty || !w.chance(0.5) {
		return
	}
	w.count(fmt.Sprint("a crash in the middle of a list, changing ", changing))
	w.after(w.upTo(time.Millisecond), w.restartAll)
}

// list is the ledger's own account of the sale's items, fillers included.
type list struct {
	// opening is the terms of SaleCreated, and more counts the items that are still to come.
	opening       *pb.Terms
	more          int
	items, staged []*pb.Item
	// versions has the list as each version of the terms has it, the first at index 0.
	versions []listVersion
}

type listVersion struct {
	changedIn int64
	items     int
}

// withoutFillers is terms as the rest of the ledger knows them.
func withoutFillers(terms *pb.Terms, items []*pb.Item) *pb.Terms {
	known := proto.CloneOf(terms)
	known.MoreItems = 0
	known.Items = slices.DeleteFunc(slices.Clone(items), func(item *pb.Item) bool { return !slices.Contains(itemIDs[:], item.GetId()) })
	return known
}

// enterCreation reports whether the event was one of the sale's creation, before the end of which only a fence may come.
func (l *ledger) enterCreation(e *events.Recorded) bool {
	n := &l.list
	switch p := e.Payload.(type) {
	case *pb.SaleCreated:
		if n.opening != nil {
			l.w.violate("the sale is created twice")
		}
		n.opening, n.items, n.more = p.GetTerms(), slices.Clone(p.GetTerms().GetItems()), int(p.GetTerms().GetMoreItems())
	case *pb.ItemsListed:
		if n.items, n.more = append(n.items, p.GetItems()...), n.more-len(p.GetItems()); n.more != int(p.GetMoreItems()) || l.terms != nil {
			l.w.violate("the list lacks %d items, and its event says %d", n.more, p.GetMoreItems())
		}
	default:
		if _, fence := p.(*pb.StreamFenced); l.terms == nil && !fence {
			l.w.violate("a %s lands before the list is whole", e.Type())
		}
		return l.terms == nil
	}
	if n.more == 0 {
		if !slices.EqualFunc(n.items, l.w.catalog.requested.GetItems(), func(a, b *pb.Item) bool { return proto.Equal(a, b) }) {
			l.w.violate("the sale opens with other items than were asked for")
		}
		n.versions = append(n.versions, listVersion{0, len(n.items)})
		l.create(withoutFillers(n.opening, n.items))
	}
	return true
}

// withList completes the terms of a later event. change is nil for a draw.
func (l *ledger) withList(terms *pb.Terms, change *pb.SaleTermsChanged) *pb.Terms {
	n := &l.list
	if len(terms.GetItems()) > 0 || len(terms.GetLimits()) > 0 && !change.GetNewLimits() || int(change.GetChangedItems()) > len(n.staged) {
		l.w.violate("version %d of the terms repeats the list, or lacks its changes", terms.GetVersion())
		return terms
	}
	changed := n.staged[len(n.staged)-int(change.GetChangedItems()):]
	if len(changed) < len(n.staged) {
		l.w.result.Counts["a change of items that was broken off is passed over"]++
	}
	same := func(item *pb.Item, asked *pb.TermsPatch_ItemPatch) bool { return item.GetId() == asked.GetId() }
	if asked, grows := l.w.catalog.growth[change.GetCommandId()]; grows && !slices.EqualFunc(changed, asked, same) {
		l.w.violate("not whole: patch %s adds %d items, and the log has %d", change.GetCommandId(), len(asked), len(changed))
	}
	for _, item := range changed {
		if index := slices.IndexFunc(n.items, func(had *pb.Item) bool { return had.GetId() == item.GetId() }); index >= 0 {
			n.items[index] = item
		} else {
			n.items = append(n.items, item)
		}
	}
	version := listVersion{n.versions[len(n.versions)-1].changedIn, len(n.items)}
	if len(changed) > 0 || change.GetNewLimits() {
		version.changedIn = terms.GetVersion()
	}
	n.versions, n.staged = append(n.versions, version), nil
	whole := withoutFillers(terms, n.items)
	if !change.GetNewLimits() {
		whole.Limits = l.lastTerms().GetLimits()
	}
	return whole
}

func (l *ledger) checkAdoptedList(p *pb.TermsAdopted) {
	terms := p.GetTerms()
	if index := int(terms.GetVersion()) - 1; len(terms.GetItems())+len(terms.GetLimits()) > 0 ||
		index < len(l.list.versions) && p.GetListVersion() != l.list.versions[index].changedIn {
		l.w.violate("a segment repeats the list, or names the wrong one: %v", p)
	}
}

// readTold checks that terms in an answer have their version's whole list, and leaves out the fillers.
func (l *ledger) readTold(told *pb.Terms) *pb.Terms {
	if told == nil {
		return nil
	}
	if index := int(told.GetVersion()) - 1; l.w.store.losses == 0 && index < len(l.list.versions) && len(told.GetItems()) != l.list.versions[index].items {
		l.w.violate("version %d of the terms is told with %d items", told.GetVersion(), len(told.GetItems()))
	}
	return withoutFillers(told, told.GetItems())
}
