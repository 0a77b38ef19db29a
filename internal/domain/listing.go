package domain

import (
	"errors"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	pb "flashsale/proto/flashsale/v1"
)

// Listing folds a sale's own stream into its terms, with their list: the items, and the limits over them. Only the events
// that change the list carry it, so whoever needs an item or a limit must take the terms from this fold.
//
// The zero Listing is a sale before its first event. Terms and Items that were taken from it never change.
type Listing struct {
	// Terms have every item that has been listed so far.
	Terms *pb.Terms
	// Items is set once the list is whole.
	Items Items
	// Version is that of the terms which last changed the list, or 0 while it is the one that the sale opened with.
	Version int64
	// Staged has the items of the ItemsChanged events since the last change of terms.
	Staged []*pb.Item
	// growing has the items of a list that is not whole, with room for the rest.
	growing []*pb.Item
}

var (
	errNotWhole   = errors.New("the sale has not been created, or its list of items is not whole")
	errRecreated  = errors.New("the sale has been created before")
	errNotAwaited = errors.New("its items are not those that the list still lacked")
	errNotStaged  = errors.New("it counts more changed items than were logged before it")
)

// ListingOf continues from terms that have their list.
func ListingOf(terms *pb.Terms) (l Listing) {
	if l.Terms = terms; l.Whole() {
		l.Items = ItemsOf(terms)
	}
	if terms.GetVersion() > 1 {
		l.Version = terms.GetVersion()
	}
	return l
}

// Whole reports whether the sale has been created with all of its items. Until then nobody can use it or see it.
func (l *Listing) Whole() bool { return l.Terms != nil && l.Terms.GetMoreItems() == 0 }

// Apply takes the next event of the sale's stream, and reports whether it bears on the listing. For an event that does not
// follow from those before it, it fails and changes nothing.
func (l *Listing) Apply(payload Payload) (bears bool, err error) {
	switch e := payload.(type) {
	case *pb.SaleCreated:
		if l.Terms != nil {
			return false, errRecreated
		}
		*l = ListingOf(e.GetTerms())
	case *pb.ItemsListed:
		if lacking := l.Terms.GetMoreItems(); lacking <= 0 || e.GetMoreItems() < 0 || int(lacking-e.GetMoreItems()) != len(e.GetItems()) {
			return false, errNotAwaited
		}
		l.list(e)
	case *pb.ItemsChanged:
		if !l.Whole() {
			return false, errNotWhole
		}
		l.Staged = slices.Concat(l.Staged, e.GetItems())
	case interface{ GetTerms() *pb.Terms }:
		if e.GetTerms() == nil {
			return false, nil
		}
		changed, _ := payload.(*pb.SaleTermsChanged)
		err = l.change(e.GetTerms(), int(changed.GetChangedItems()), changed.GetNewLimits())
	default:
		return false, nil
	}
	return err == nil, err
}

func (l *Listing) list(e *pb.ItemsListed) {
	items := l.growing
	if items == nil {
		items = slices.Grow(slices.Clip(l.Terms.GetItems()), min(int(l.Terms.GetMoreItems()), MaxItems))
	}
	items = append(items, e.GetItems()...)
	terms := WithList(l.Terms, slices.Clip(items), l.Terms.GetLimits())
	terms.MoreItems = e.GetMoreItems()
	if *l = ListingOf(terms); !l.Whole() {
		l.growing = items
	}
}

// change takes the last of the staged items. Any before them are of a change that a crash broke off.
func (l *Listing) change(terms *pb.Terms, changedItems int, newLimits bool) error {
	switch {
	case !l.Whole():
		return errNotWhole
	case changedItems < 0 || changedItems > len(l.Staged):
		return errNotStaged
	case len(terms.GetItems()) > 0: // Formats 1 and 2 repeat the list.
		*l = ListingOf(terms)
		return nil
	case !l.Items.Named():
		l.Terms, l.Staged = terms, nil
		return nil
	}
	limits := l.Terms.GetLimits()
	if newLimits {
		limits, l.Version = terms.GetLimits(), terms.GetVersion()
	}
	if changedItems > 0 {
		l.Items, l.Version = l.Items.With(l.Staged[len(l.Staged)-changedItems:]), terms.GetVersion()
	}
	l.Terms, l.Staged = WithList(terms, l.Items.listed, limits), nil
	return nil
}

// Adoption is what a segment logs to obey these terms.
func (l *Listing) Adoption() *pb.TermsAdopted {
	return &pb.TermsAdopted{Terms: WithList(l.Terms, nil, nil), ListVersion: l.Version}
}

// WithList is a shallow copy of terms that has another list. Its cost does not grow with either list.
func WithList(terms *pb.Terms, items []*pb.Item, limits []*pb.Limit) *pb.Terms {
	copied := new(pb.Terms)
	from, to := terms.ProtoReflect(), copied.ProtoReflect()
	from.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		to.Set(field, value)
		return true
	})
	to.SetUnknown(from.GetUnknown())
	copied.Items, copied.Limits = items, limits
	return copied
}

// SameSlice reports, without comparing their elements, whether two lists are the very same.
func SameSlice[T any](a, b []T) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
}
