//go:build linux

package powercut

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/scenario"
)

func TestAPowerCutLeavesADrawItsSeedAndItsWinners(t *testing.T) {
	rig.Slow(t)
	s, d := openShop(t), scenario.NewDraw("draw", 6, rand.New(rand.NewPCG(*seed, 3)))
	began := s.record.length()
	d.Create(t, s.api)
	s.promiseEvent(d.ID, "SaleCreated")
	published := s.record.length()
	d.Enter(t, s.api)
	s.tellReservations(d)
	startNow(t, s.api, d)
	s.promiseEvent(d.ID, "SaleTermsChanged")
	d.AwaitWinners(t, s.api)
	s.promiseEvent(d.ID, "SaleDrawn")
	serving := s.record.lastCommit()
	s.tellReservations(d)
	s.stop()

	s.record.cutAtChosen(t, []int{published, serving}, began, func(t *testing.T, folder string, point int) {
		_, api, found := s.reopen(t, folder, point)
		again := *d
		if !found.types[[2]string{d.ID, "SaleCreated"}] {
			again.Commitment = "" // Nobody has seen the first.
		}
		if !found.types[[2]string{d.ID, "SaleTermsChanged"}] {
			again.Create(t, api)
			again.Enter(t, api)
			startNow(t, api, &again)
		}
		again.AwaitWinners(t, api)
		scenario.RequireSound(t, api, d.ID)
	})
}

// tellReservations has each entrant look at their entry.
func (s *shop) tellReservations(d *scenario.Draw) {
	for _, entry := range d.Entries {
		own, err := s.api.Reservations(s.t.Context(), d.ID, entry.UserID)
		require.NoError(s.t, err)
		require.Len(s.t, own, 1)
		s.tell(own[0], nil)
	}
}

func startNow(t *testing.T, api *client.Client, d *scenario.Draw) {
	_, err := api.ChangeTerms(t.Context(), d.ID, scenario.StartAt(time.Now()))
	require.NoError(t, err)
}
