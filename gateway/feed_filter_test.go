package gateway

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/domain"
)

// pagedStreams notes the segments that the gateway reads, and fails a read of the whole log.
type pagedStreams struct {
	events.Store
	segments sync.Map
}

func (p *pagedStreams) ReadPage(ctx context.Context, stream events.Stream, from events.Revision, limit int) ([]events.Recorded, error) {
	if stream.Kind == events.KindSegment {
		p.segments.Store(stream, true)
	}
	return p.Store.ReadPage(ctx, stream, from, limit)
}

func (*pagedStreams) Follow(context.Context, events.Position) events.Pages {
	return func(yield func([]events.Recorded, error) bool) { yield(nil, errors.New("the whole log was read")) }
}

func linesWith(lines []string, part string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !strings.Contains(line, part) })
}

func TestTheFeedOfAReservationOrABuyerReadsOneSegment(t *testing.T) {
	var log pagedStreams
	n := start(t, func(c *Config, _ *limits) { log.Store, c.Log = c.Log, &log })
	for _, sale := range []string{"a", "b"} {
		n.createSale(sale, `{"stock":4000,"per_user_limit":0}`)
		n.call("POST /v1/sales/"+sale+"/reservations/batch", batchOf(100)).is(200)
	}
	first, second := n.reserve("a", "ann"), n.reserve("a", "ann")
	n.reserve("b", "ann")
	id := path.Base(first)
	for _, reference := range []string{"pay-1", "pay-2"} { // The second charge is refused, and recorded.
		n.call("POST /v1/payments", fmt.Sprintf(`{"reservation_id":%q,"outcome":"paid","reference":%q}`, id, reference))
	}
	n.call("POST "+first+"/refund", "").is(200)
	n.call("POST "+second+"/cancel", "").is(200)
	all := feedOf(n, "sale_id=a")
	history, anns := linesWith(all, id), linesWith(all, `"ann"`)
	require.Len(t, history, 4)
	require.Len(t, anns, 6)

	log.segments.Clear()
	for query, want := range map[string][]string{
		"reservation_id=" + id: history, "reservation_id=+" + id + "%0A": history, "sale_id=a&user_id=ann&reservation_id=" + id: history,
		"sale_id=a&user_id=ann": anns, "sale_id=a&user_id=ann&types=StockReserved": anns[:2],
	} {
		require.Equal(t, want, feedOf(n, query), query)
	}
	for _, query := range []string{
		"reservation_id=" + id[:len(id)-8] + "00000000", "reservation_id=nonsense", "reservation_id=nonsense&sale_id=a", "sale_id=b&reservation_id=" + id,
		"user_id=bob&reservation_id=" + id, "reservation_id=a.ff" + id[4:], "sale_id=unknown&user_id=ann",
	} {
		require.Empty(t, feedOf(n, query), query)
	}
	for stream := range log.segments.Range {
		require.Equal(t, events.SegmentStream("a", domain.HomeSegment("ann", 10)), stream)
	}
	n.call("GET /v1/events?user_id=ann", "").refused(422, "invalid_request").has("needs a sale_id")
}

func TestTheFeedOfAReservationIsFollowedUpToThePurge(t *testing.T) {
	n := start(t)
	n.createSale("a", `{"stock":10,"segments":1}`)
	hold := n.reserve("a", "ann")
	query := "reservation_id=" + path.Base(hold)
	follower := n.open("/v1/events?follow=true&" + query)
	n.call("POST "+n.reserve("a", "bob")+"/confirm", "").is(200)
	n.finish("a", hold)
	n.call("DELETE /v1/sales/a", "").is(202)
	for _, want := range []string{"StockReserved", "ReservationReleased", "SalePurged"} {
		for line := "\n"; line == "\n"; {
			var err error
			line, err = follower.ReadString('\n')
			require.NoError(t, err)
			require.True(t, line == "\n" || strings.Contains(line, want) && !strings.Contains(line, "bob"), line)
		}
	}
	require.Len(t, linesWith(feedOf(n, query), "SalePurged"), 1)
	require.Empty(t, linesWith(feedOf(n, "sale_id=a&user_id=ann"), "ann"))
}

func TestEveryEventOfAReservationNamesItsBuyer(t *testing.T) {
	for _, eventType := range domain.EventTypes {
		if payload, ok := eventType.New().(interface{ GetReservationId() string }); ok {
			require.Implements(t, (*reservationEvent)(nil), payload, eventType.Name)
		}
	}
}

func TestTheFeedOfASalesOwnEventsReadsNoSegment(t *testing.T) {
	var log pagedStreams
	n := start(t, func(c *Config, _ *limits) { log.Store, c.Log = c.Log, &log })
	n.createSale("a", `{"stock":100}`)
	n.reserve("a", "ann")
	n.call("POST /v1/sales/a/pause", "").is(200)
	require.Len(t, feedOf(n, "sale_id=a&types=SaleCreated,SaleTermsChanged"), 2)
	for stream := range log.segments.Range {
		require.Fail(t, "a segment was read", stream)
	}
	require.Len(t, feedOf(n, "sale_id=a&types=SaleCreated,StockReserved"), 2)
}
