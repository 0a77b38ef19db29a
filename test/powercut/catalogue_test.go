//go:build linux

package powercut

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/scenario"
)

func TestACatalogueThatAPowerCutLeftHalfWrittenIsCreatedAgainWhole(t *testing.T) {
	rig.Slow(t)
	s, c := openShop(t), scenario.NewCatalogue("catalogue", 1100, 950) // Two appends.
	if *cuts > 0 {
		c = scenario.NewCatalogue(c.ID, 5000, 600)
	}
	began := s.record.length()
	_, _, err := s.api.CreateSale(t.Context(), c.ID, c.Terms)
	require.NoError(t, err)
	created, lastAppend := s.record.length(), s.record.lastCommit()
	s.stop()

	var halfWritten int
	s.record.cutAtChosen(t, []int{lastAppend}, began, func(t *testing.T, folder string, point int) {
		_, api, _ := s.reopen(t, folder, point)
		buy := func(key string) scenario.Answer {
			first, last := c.Terms.Items[0], c.Terms.Items[len(c.Terms.Items)-1]
			p := client.Purchase{UserID: "ann", IdempotencyKey: key, Confirm: true, Lines: []client.Line{{Item: first.ID, Quantity: 1}, {Item: last.ID, Quantity: 1}}}
			r, _, err := api.Reserve(t.Context(), c.ID, p)
			return scenario.Answer{Purchase: p, Reservation: r, Code: client.Code(err)}
		}
		listed := 0
		for _, e := range scenario.Feed(t, api, c.ID) {
			switch p := e.Payload.(type) {
			case *pb.SaleCreated:
				listed += len(p.GetTerms().GetItems())
			case *pb.ItemsListed:
				listed += len(p.GetItems())
			}
		}
		if listed < len(c.Terms.Items) {
			require.Less(t, point, created, "lost: the creation was answered, and the log has %d items", listed)
			require.Equal(t, "not_found", buy("early").Code, "sold from half a list")
			halfWritten += min(listed, 1)
		}
		_, _, err := api.CreateSale(t.Context(), c.ID, c.Terms)
		require.NoError(t, err)
		answers := []scenario.Answer{buy("first"), buy("second")}
		require.Equal(t, []string{"", "limit_reached"}, []string{answers[0].Code, answers[1].Code})
		require.NoError(t, c.Check(scenario.Feed(t, api, c.ID), answers))
		scenario.RequireSound(t, api, c.ID)
	})
	t.Logf("%d cuts left the list half written", halfWritten)
	require.Positive(t, halfWritten)
}
