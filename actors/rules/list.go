package rules

import (
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// List is one version of a sale's items and limits, as segments use it. It never changes, so a node's segments share it.
type List struct {
	listing domain.Listing
	limits  []limit
}

// NewList takes a listing that is whole.
func NewList(listing domain.Listing) *List {
	return &List{listing, limitsOf(listing.Terms, listing.Items)}
}

// Terms are a version of the terms that has this list.
func (l *List) Terms() *pb.Terms { return l.listing.Terms }

// Version is as in TermsAdopted.
func (l *List) Version() int64 { return l.listing.Version }

// Adoption is what the sale sends its segments.
func (s *Sale) Adoption() *pb.TermsAdopted { return s.listing.Adoption() }

// LacksList reports whether the segment must be offered a newer list before it can adopt some terms.
func (s *Segment) LacksList(adoption *pb.TermsAdopted) bool {
	return adoption.GetListVersion() > s.newestList.Version()
}

// Offer gives the segment a list that has been read from the sale's stream. It obeys the list from the next adoption that
// needs a newer one than it has.
//
// That list may be ahead of the adoption, since nobody keeps the earlier ones. Replaying is none the worse: items keep their
// indexes, and events carry their prices. But the segment must then log DecideCatchUp before it decides anything.
//
// Lists only grow. A shorter one is from another history of the log, and is ignored. The segment's next append will fail.
func (s *Segment) Offer(list *List) {
	if list.Version() > s.newestList.Version() && len(list.Terms().GetItems()) >= len(s.newestList.Terms().GetItems()) {
		s.newestList = list
	}
}

// DecideCatchUp adopts the terms of the newest list that the segment was offered. It is nil if the segment obeys that list.
func (s *Segment) DecideCatchUp() *pb.TermsAdopted {
	if s.newestList.Version() <= s.terms.GetVersion() {
		return nil
	}
	return s.newestList.listing.Adoption()
}

// DecideAdopt takes on terms that are newer than the segment's, and whose list it does not lack. It is nil for older ones.
func (s *Segment) DecideAdopt(adoption *pb.TermsAdopted) *pb.TermsAdopted {
	if adoption.GetTerms().GetVersion() <= s.terms.GetVersion() {
		return nil
	}
	return adoption
}

func (s *Segment) applyAdoption(adopted *pb.TermsAdopted) bool {
	terms, list := adopted.GetTerms(), s.list
	switch {
	case s.LacksList(adopted):
		return false
	case len(terms.GetItems()) > 0: // Formats 1 and 2 repeat the list.
		list = NewList(domain.ListingOf(terms))
		s.Offer(list)
	case adopted.GetListVersion() > list.Version():
		list = s.newestList
	}
	s.adopt(domain.WithList(terms, list.Terms().GetItems(), list.Terms().GetLimits()), list)
	return true
}
