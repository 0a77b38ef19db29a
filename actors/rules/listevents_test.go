package rules

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func namedItems(count int, name string) *pb.Terms {
	terms := &pb.Terms{Segments: 1}
	for n := range count {
		terms.Items = append(terms.Items, &pb.Item{Id: fmt.Sprint(n), Name: name})
	}
	return terms
}

func TestItemsThatAreLargeInJSONGoIntoMoreEvents(t *testing.T) {
	s, terms := NewSale("s"), namedItems(300, strings.Repeat("\x01", 1280))
	created, refusal := s.DecideCreate(terms, noon)
	require.Nil(t, refusal)
	for n, payload := range s.ToLog(created) {
		e := events.New(payload, noon)
		require.NoError(t, events.CheckAppend([]events.Event{e}))
		require.True(t, n == 0 || events.SizeBound(e) <= maxListEventBytes)
		require.Nil(t, s.Terms(), "it opens with the last event")
		require.NoError(t, s.Evolve(e))
	}
	terms.Version = 1
	require.True(t, proto.Equal(terms, s.Terms()))
}

func TestAListThatNoNodeCouldSendToAnotherIsRefused(t *testing.T) {
	_, refusal := NewSale("s").DecideCreate(namedItems(domain.MaxItems, strings.Repeat("x", 1100)), noon)
	require.Contains(t, refusal.GetDetail(), "the items and limits would take")

	terms := namedItems(1, "")
	terms.Limits = []*pb.Limit{{Items: strings.Split(strings.Repeat("0", events.MaxAppendBytes/4), ""), PerUser: 1}}
	_, refusal = NewSale("s").DecideCreate(terms, noon)
	require.Contains(t, refusal.GetDetail(), "have the limits name fewer items")
}

func TestNobodyIsPokedForTheDrawOfASaleThatHasNotOpened(t *testing.T) {
	terms := namedItems(itemsPerEvent+1, "")
	terms.DrawOpensAt, terms.StartsAt = timestamppb.New(noon.Add(-time.Hour)), timestamppb.New(noon)
	s, agenda := NewSale("s"), NewAgenda()
	created, _ := s.DecideCreate(terms, dawn)
	var overdue [][]events.Stream
	for _, payload := range s.ToLog(created) {
		agenda.Evolve(&events.Recorded{Event: events.New(payload, noon), Stream: events.SaleStream("s")})
		overdue = append(overdue, agenda.Overdue(noon))
	}
	require.Equal(t, [][]events.Stream{nil, {events.SaleStream("s")}}, overdue)
}

func TestASegmentKeepsItsListIfTheLogHasLostSomeOfItsItems(t *testing.T) {
	listOf := func(version int64, items int) *List {
		terms := namedItems(items, "")
		terms.Version = version
		return NewList(domain.ListingOf(terms))
	}
	s := listOf(2, 3).NewSegment("s", 0)

	s.Offer(listOf(3, 2))
	require.Nil(t, s.DecideCatchUp())
	s.Offer(listOf(3, 3))
	require.EqualValues(t, 3, s.DecideCatchUp().GetListVersion())
}
