//go:build linux

package chaos

import (
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig"
	"flashsale/test/rig/scenario"
)

// enoughFaults is how many it takes before a run must show that they have met the draws and the catalogues' creations.
const enoughFaults = 50

// draw is a sale whose start falls at the beginning of one fault.
type draw struct {
	*scenario.Draw
	fault span
}

func (s *site) openDraw(number int, random *rand.Rand) *draw {
	d := &draw{Draw: scenario.NewDraw(fmt.Sprint("draw-", number), 12, random)}
	api := s.nodes[number%len(s.nodes)].api
	d.Create(s.t, api)
	d.Enter(s.t, api)
	s.draws = append(s.draws, d)
	return d
}

// startDraw sets the start a moment ahead. Single units are then added, which shows the order of the next ranks.
func (s *site) startDraw(d *draw, random *rand.Rand) {
	start := time.Now().Add(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
	_, err := scenario.Insist(s.t, func() (client.Sale, error) {
		return s.nodes[0].api.ChangeTerms(s.t.Context(), d.ID, scenario.StartAt(start))
	})
	require.NoError(s.t, err)
	random = fork(random)
	s.crowd.clients.Go(func() {
		for n := range 6 {
			told, _ := s.crowd.send(random, func(ctx context.Context, api *client.Client) (client.Reservation, error) {
				_, _, err := api.AdjustItem(ctx, d.ID, d.Terms.Items[n%2].ID, 1, fmt.Sprint(n))
				return client.Reservation{}, err
			})
			assert.Empty(s.t, told.code, d.ID)
		}
	})
}

// fork is a generator for another goroutine.
func fork(random *rand.Rand) *rand.Rand { return rand.New(rand.NewPCG(random.Uint64(), 0)) }

func (s *site) checkDraws() {
	t, dueInFault := s.t, 0
	for number, d := range s.draws {
		api := s.nodes[number%len(s.nodes)].api
		for _, e := range d.AwaitWinners(t, api) {
			drawn, ok := e.Payload.(*pb.SaleDrawn)
			if !ok {
				continue
			}
			if start := drawn.GetTerms().GetStartsAt().AsTime(); (spans{d.fault}).overlap(start, start) {
				dueInFault++
			}
			rig.Await(t, "the draw's route to show the seed", func() error {
				shown, err := api.Draw(t.Context(), d.ID)
				if err == nil && (shown.Seed != hex.EncodeToString(drawn.GetSeed()) || shown.Commitment != d.Commitment) {
					err = fmt.Errorf("it shows %+v, and the log has %v", shown, drawn)
				}
				return err
			})
		}
		scenario.RequireSound(t, api, d.ID)
	}
	t.Logf("%d draws, of which %d fell due during a fault", len(s.draws), dueInFault)
	require.True(t, dueInFault > 0 || len(s.draws) < enoughFaults, "no draw fell due during a fault")
}
