package domain_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func fold(t *testing.T, payloads ...domain.Payload) (l domain.Listing) {
	for _, payload := range payloads {
		_, err := l.Apply(payload)
		require.NoError(t, err)
	}
	return l
}

func TestAListFromFormat2GoesOnUnderEventsThatLeaveItOut(t *testing.T) {
	limits := []*pb.Limit{{Items: []string{"m"}, PerUser: 1}}
	l := fold(t,
		&pb.SaleCreated{Terms: &pb.Terms{Version: 1, Items: []*pb.Item{{Id: "s"}}}},
		&pb.SaleTermsChanged{Terms: &pb.Terms{Version: 2, Items: []*pb.Item{{Id: "s"}, {Id: "m"}}, Limits: limits}},
		&pb.SaleTermsChanged{Terms: &pb.Terms{Version: 3, Paused: true}})
	require.Equal(t, []any{2, limits, true, int64(2)}, []any{l.Items.Len(), l.Terms.GetLimits(), l.Terms.GetPaused(), l.Version})

	_, err := l.Apply(&pb.SaleTermsChanged{Terms: &pb.Terms{Version: 4}, NewLimits: true})
	require.NoError(t, err)
	require.Empty(t, l.Terms.GetLimits())
	require.EqualValues(t, 4, l.Version)
}

func TestItemsThatAreAddedOneByOneKeepTheirIndexes(t *testing.T) {
	l := fold(t, &pb.SaleCreated{Terms: &pb.Terms{Version: 1, Items: []*pb.Item{{Id: "0"}}}})
	var earlier []domain.Items
	for n := 1; n < 300; n++ {
		earlier = append(earlier, l.Items)
		for _, payload := range []domain.Payload{
			&pb.ItemsChanged{Items: []*pb.Item{{Id: "broken off"}}}, &pb.ItemsChanged{Items: []*pb.Item{{Id: fmt.Sprint(n)}}},
			&pb.SaleTermsChanged{Terms: &pb.Terms{Version: int64(n + 1)}, ChangedItems: 1},
		} {
			_, err := l.Apply(payload)
			require.NoError(t, err)
		}
	}
	require.Len(t, l.Terms.GetItems(), 300)
	for n, items := range earlier {
		index, found := l.Items.Place(fmt.Sprint(n))
		require.True(t, found && index == n, n)
		_, found = items.Place(fmt.Sprint(n + 1))
		require.False(t, found, "an earlier list never changes")
	}
}

func TestEventsThatDoNotFitTheListAreRefused(t *testing.T) {
	one := []*pb.Item{{Id: "s"}}
	begun, whole := &pb.SaleCreated{Terms: &pb.Terms{Items: one, MoreItems: 2}}, &pb.SaleCreated{Terms: &pb.Terms{Items: one}}
	for name, c := range map[string]struct{ first, next domain.Payload }{
		"a second creation":         {whole, whole},
		"a gap in the list":         {begun, &pb.ItemsListed{Items: one}},
		"more than were announced":  {whole, &pb.ItemsListed{Items: one}},
		"a change before the end":   {begun, &pb.ItemsChanged{Items: one}},
		"terms before the end":      {begun, &pb.SaleTermsChanged{Terms: new(pb.Terms)}},
		"changes that nobody lists": {whole, &pb.SaleTermsChanged{Terms: new(pb.Terms), ChangedItems: 1}},
	} {
		l := fold(t, c.first)
		before := l
		_, err := l.Apply(c.next)
		require.Error(t, err, name)
		require.Equal(t, before, l, name)
	}
}
