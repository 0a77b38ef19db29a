package gateway

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
)

// These tests are not parallel, because all nodes of a process share the bound on merging.

func feedOf(n node, query string) []string {
	lines := slices.Collect(strings.Lines(n.call("GET /v1/events?"+query, "").is(200).body))
	return slices.DeleteFunc(lines, func(line string) bool { return line == "\n" })
}

func TestASalesFeedDoesNotReadTheWholeLog(t *testing.T) {
	n := start(t, withFollow(func(events.Visitor) error { return errors.New("the whole log was read") }))
	n.createSale("a", `{"stock":4000}`)
	n.createSale("b", `{"stock":10}`)
	n.call("POST /v1/sales/a/reservations/batch", batchOf(600)).is(200)
	require.Len(t, feedOf(n, "sale_id=a"), 601)
	require.Len(t, feedOf(n, "sale_id=b"), 1)
	require.Empty(t, feedOf(n, "sale_id=unknown"))
}

func TestASalesFeedIsItsPartOfTheLogHoweverItIsRead(t *testing.T) {
	n := start(t)
	for _, sale := range []string{"a", "b"} {
		n.createSale(sale, `{"stock":4000,"per_user_limit":0}`)
	}
	for _, sale := range []string{"a", "b", "a"} {
		n.call("POST /v1/sales/"+sale+"/reservations/batch", batchOf(200)).is(200)
	}
	want := slices.DeleteFunc(feedOf(n, ""), func(line string) bool { return !strings.Contains(line, `"sale_id":"a"`) })
	require.Len(t, want, 401)
	require.Equal(t, want, feedOf(n, "sale_id=a"))

	follower := n.open("/v1/events?sale_id=a&follow=true")
	next := func() (line string) {
		for line == "" || line == "\n" {
			var err error
			line, err = follower.ReadString('\n')
			require.NoError(t, err)
		}
		return line
	}
	for _, line := range want {
		require.Equal(t, line, next())
	}

	for range cap(merging) {
		merging <- struct{}{}
		defer func() { <-merging }()
	}
	require.Equal(t, want, feedOf(n, "sale_id=a"))

	n.reserve("b", "other")
	n.reserve("a", "latecomer")
	require.Contains(t, next(), "latecomer")
}
