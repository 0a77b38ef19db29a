package rules

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/internal/beacon"
	pb "flashsale/proto/flashsale/v1"
)

var anySeed = bytes.Repeat([]byte{7}, 32)

// beaconDraw starts 10 s before round 1000 is due.
const beaconDraw = twoSizes + `draw_beacon:true draw_opens_at{seconds:1692800000} starts_at{seconds:1692806354} `

var beaconStart = time.Unix(1692806354, 0)

func TestOnlyTheCommittedSeedIsDrawn(t *testing.T) {
	s := createSale(t, drawAtTen)
	require.Nil(t, s.DecideDraw(noon, bytes.Repeat([]byte{8}, 32)))
	require.Nil(t, s.DecideDraw(noon, nil))
	require.Nil(t, s.DecideCommitment(bytes.Repeat([]byte{8}, 32)), "it has one")
	require.Equal(t, anySeed, s.DecideDraw(noon, anySeed).GetSeed())
	require.Nil(t, createSale(t, beaconDraw).DecideDraw(beaconStart, anySeed), "a draw by beacon never falls back")
}

func TestNobodyWhoMayKnowASeedCanSwapIt(t *testing.T) {
	for _, c := range []struct {
		terms, patch string
		// lead is how long before beaconStart the patch comes.
		lead  time.Duration
		round int64
		cause string
	}{
		{terms: beaconDraw, patch: `starts_at{time{seconds:1692806357}}`, lead: time.Minute + 1, round: 1001},
		{terms: beaconDraw, patch: `starts_at{time{seconds:1692806351}}`, lead: 64 * time.Second, round: 999},
		{terms: beaconDraw, patch: `starts_at{time{seconds:1692806351}}`, lead: 63 * time.Second, cause: "over a minute away"},
		{terms: beaconDraw, patch: `starts_at{time{seconds:1692809999}}`, lead: time.Minute, cause: "over a minute away"},
		{terms: beaconDraw + `paused:true`, patch: `starts_at{time{seconds:1692809999}}`, lead: -time.Minute, cause: "over a minute away"},
		{terms: beaconDraw, patch: `starts_at{time{seconds:1692806354}} draw_beacon:true name:"n"`, round: 1000},
		{terms: beaconDraw, patch: `draw_beacon:false`, lead: time.Hour, cause: "cannot change"},
		{terms: drawAtTen, patch: `draw_beacon:true`, lead: time.Hour, cause: "cannot change"},
		{terms: twoSizes, patch: `draw_beacon:true`, cause: "needs a draw_opens_at"},
		{terms: twoSizes + `starts_at{seconds:1692806354}`, patch: `draw_beacon:true draw_opens_at{time{seconds:5}}`, lead: time.Second, round: 1000},
	} {
		changed, refusal := createSale(t, c.terms).DecidePatch(read[pb.TermsPatch](t, c.patch), beaconStart.Add(-c.lead))
		require.Contains(t, refusal.GetDetail(), c.cause, c)
		require.Equal(t, c.round, changed.GetTerms().GetBeaconRound(), c)
	}
}

func TestADrawByBeaconTakesOnlyItsOwnRoundAndOnlyWhileTheSaleIsOpen(t *testing.T) {
	round := &pb.BeaconRound{Round: 1000, Signature: []byte("verified")}
	for terms, want := range map[string]pb.Refusal_Code{
		drawAtTen:                  pb.Refusal_invalid_request,
		beaconDraw + `paused:true`: pb.Refusal_paused,
		beaconDraw + `ends_at{seconds:1692806355}`: pb.Refusal_ended,
	} {
		_, refusal := createSale(t, terms).DecideBeaconDraw(round, beacon.DueAt(1000))
		require.Equal(t, want, refusal.GetCode(), terms)
	}
	s := createSale(t, beaconDraw)
	_, refusal := s.DecideBeaconDraw(round, beaconStart.Add(-1))
	require.Equal(t, pb.Refusal_not_started, refusal.GetCode())
	_, refusal = s.DecideBeaconDraw(&pb.BeaconRound{Round: 1001}, beaconStart)
	require.Equal(t, pb.Refusal_invalid_request, refusal.GetCode())

	drawn, _ := s.DecideBeaconDraw(round, beaconStart)
	require.Equal(t, beacon.Seed(round.GetSignature(), "s"), drawn.GetSeed())
	require.NoError(t, s.Evolve(events.New(drawn, beaconStart)))
	drawn, refusal = s.DecideBeaconDraw(round, beaconStart)
	require.True(t, drawn == nil && refusal == nil, "the second time changes nothing")
}
