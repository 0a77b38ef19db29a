package audit

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "flashsale/proto/flashsale/v1"
)

// CompareStock holds a sale's stock, or nil for none, against the events so far, which must be just those up to
// that view's position. The check is CheckStockTable or CheckStockMemory.
func (a *Auditor) CompareStock(check, saleID string, view *pb.Stock) {
	s := a.sale(saleID)
	var d differences
	switch {
	case s.purged:
		d.unless(view == nil, "the sale has been purged")
	case s.terms == nil:
		d.unless(view == nil, "the log has no such sale")
	case view == nil:
		d.unless(false, "the view lacks it")
	default:
		compare(&d, "total", view.GetTotal(), s.whole.total)
		compare(&d, "held", view.GetHeld(), s.whole.held)
		compare(&d, "sold", view.GetSold(), s.whole.sold)
		compare(&d, "waiting", view.GetWaiting(), s.waiting)
		compare(&d, "draw_entries", view.GetDrawEntries(), s.drawEntries)
		compare(&d, "created_at", formatMicros(view.GetSale().GetCreatedAtUs()), formatMicros(s.createdAt))
		d.unless(proto.Equal(knownFields(view.GetSale().GetTerms()), knownFields(s.terms)), "the terms are not the log's")
		compare(&d, "the number of segments", len(view.GetSegments()), len(s.whole.segments))
		for n, g := range s.whole.segments[:min(len(s.whole.segments), len(view.GetSegments()))] {
			shown := view.GetSegments()[n]
			compare(&d, fmt.Sprintf("[free held sold] of segment %d", n),
				[3]int64{shown.GetFree(), shown.GetHeld(), shown.GetSold()}, [3]int64{g.free, g.held, g.sold})
		}
		compare(&d, "the number of items", len(view.GetItems()), len(s.items))
		for n, item := range s.items[:min(len(s.items), len(view.GetItems()))] {
			shown := view.GetItems()[n]
			compare(&d, fmt.Sprintf("[total held sold] of item %q", item.item),
				[3]int64{shown.GetTotal(), shown.GetHeld(), shown.GetSold()}, [3]int64{item.total, item.held, item.sold})
			compare(&d, fmt.Sprintf("waiting of item %q", item.item), shown.GetWaiting(), s.lineOf(n).waiting)
		}
	}
	if len(d) > 0 {
		s.find(check, "stock of "+saleID, "%s", d)
	}
}

// Note adds a finding that was made elsewhere.
func (a *Auditor) Note(saleID, check, subject, detail string) {
	a.sale(saleID).find(check, subject, "%s", detail)
}

// knownFields leaves out what a later release added, since the stored view does not keep that.
func knownFields(terms *pb.Terms) *pb.Terms {
	known := &pb.Terms{}
	proto.Merge(known, terms)
	known.ProtoReflect().SetUnknown(nil)
	for _, item := range known.GetItems() {
		item.ProtoReflect().SetUnknown(nil)
	}
	for _, limit := range known.GetLimits() {
		limit.ProtoReflect().SetUnknown(nil)
	}
	return known
}

type differences []string

func (d differences) String() string { return strings.Join(d, "; ") }

func (d *differences) unless(same bool, text string) {
	if !same {
		*d = append(*d, text)
	}
}

func compare[T comparable](d *differences, name string, shown, logged T) {
	d.unless(shown == logged, fmt.Sprintf("%s is %v, and the log says %v", name, shown, logged))
}
