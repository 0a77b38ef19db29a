package rules

import (
	"google.golang.org/protobuf/proto"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// NoSale answers a request about a sale that was never created.
func NoSale(id string) *pb.Refusal {
	return pb.Refuse(pb.Refusal_not_found, "there is no sale %q", id)
}

// DecideCreate opens the sale. For the terms that it was opened with, it returns neither an event nor a refusal.
func (s *Sale) DecideCreate(requested *pb.Terms) (*pb.SaleCreated, *pb.Refusal) {
	terms := proto.CloneOf(requested)
	terms.Version = 1
	switch {
	case s.opening == nil:
		if refusal := checkWindow(terms); refusal != nil {
			return nil, refusal
		}
		return &pb.SaleCreated{Terms: terms}, nil
	case proto.Equal(terms, s.opening):
		return nil, nil
	default:
		return nil, pb.Refuse(pb.Refusal_sale_exists, "sale %q was created with other terms", s.id)
	}
}

// DecidePatch changes the terms. For a patch that changes nothing, it returns neither an event nor a refusal.
func (s *Sale) DecidePatch(patch *pb.TermsPatch) (*pb.SaleTermsChanged, *pb.Refusal) {
	if s.patches[patch.GetCommandId()] {
		return nil, nil
	}
	terms := proto.CloneOf(s.terms)
	if patch.Name != nil {
		terms.Name = patch.GetName()
	}
	if patch.Metadata != nil {
		terms.Metadata = patch.GetMetadata().GetEntries()
	}
	if patch.StartsAt != nil {
		terms.StartsAt = patch.GetStartsAt().GetTime()
	}
	if patch.EndsAt != nil {
		terms.EndsAt = patch.GetEndsAt().GetTime()
	}
	if patch.Paused != nil {
		terms.Paused = patch.GetPaused()
	}
	if refusal := checkWindow(terms); refusal != nil || proto.Equal(terms, s.terms) {
		return nil, refusal
	}
	terms.Version++
	return &pb.SaleTermsChanged{Terms: terms, CommandId: patch.CommandId}, nil
}

func checkWindow(terms *pb.Terms) *pb.Refusal {
	starts, ends := terms.GetStartsAt(), terms.GetEndsAt()
	if starts == nil || ends == nil || ends.AsTime().After(starts.AsTime()) {
		return nil
	}
	return pb.Refuse(pb.Refusal_invalid_request, "ends_at (%s) must be after starts_at (%s)",
		events.FormatTime(ends.AsTime()), events.FormatTime(starts.AsTime()))
}

// DecideAdopt takes on terms that are newer than the segment's. It is nil for any others.
func (s *Segment) DecideAdopt(terms *pb.Terms) *pb.TermsAdopted {
	if terms.GetVersion() <= s.terms.GetVersion() {
		return nil
	}
	return &pb.TermsAdopted{Terms: terms}
}
