package beacon_test

import (
	"encoding/hex"
	"slices"
	"testing"
	"time"

	"github.com/cloudflare/circl/ecc/bls12381"
	"github.com/cloudflare/circl/sign/bls"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"flashsale/internal/beacon"
	"flashsale/test/rig/beaconrig"
)

func TestARealRoundVerifiesAndNothingElseDoes(t *testing.T) {
	chain, signature := beacon.Quicknet(), beaconrig.RealSignature()
	require.NoError(t, chain.Verify(1000, signature))
	for _, round := range []int64{0, 999, 1001} {
		assert.ErrorContains(t, chain.Verify(round, signature), "not the beacon's")
	}
	assert.Error(t, chain.Verify(1000, beaconrig.Sign(1000)), "another chain's")
	assert.Error(t, chain.Verify(1000, nil))
	assert.Error(t, chain.Verify(1000, append([]byte{0xc0}, make([]byte, 47)...)), "the point at infinity")
	for bit := range 8 { // The first byte has the flags of the encoding.
		flipped := slices.Clone(signature)
		flipped[0] ^= 1 << bit
		assert.Error(t, chain.Verify(1000, flipped), "bit %d", bit)
	}
}

func TestTheLongFormOfTheRightSignatureIsRefused(t *testing.T) {
	var point bls12381.G1
	require.NoError(t, point.SetBytes(beaconrig.RealSignature()))
	require.True(t, bls.Verify(beacon.Quicknet().Key(), beacon.Message(1000), point.Bytes()), "the library takes it")
	assert.ErrorContains(t, beacon.Quicknet().Verify(1000, point.Bytes()), "96 bytes")
}

func TestADrawUsesTheFirstRoundTenSecondsAfterItsStart(t *testing.T) {
	due := time.Unix(1692806364, 0)
	require.True(t, due.Equal(beacon.DueAt(1000)))
	for lead, round := range map[time.Duration]int64{
		13 * time.Second: 999, 13*time.Second - 1: 1000, 11 * time.Second: 1000, 10 * time.Second: 1000, 10*time.Second - 1: 1001,
		50 * time.Minute: 4, 10_000 * time.Hour: 1, // A relay would take round 0 for its latest.
	} {
		assert.Equal(t, round, beacon.RoundFor(due.Add(-lead)), lead)
	}
	last := time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	assert.WithinRange(t, beacon.DueAt(beacon.RoundFor(last)), last.Add(10*time.Second), last.Add(13*time.Second))
}

func TestTheSeedIsTheHashOfTheSignatureAndTheSale(t *testing.T) {
	assert.Equal(t, "5575f215c7cc1e41d32cfd456af082916778a953e2a59894b87ce14643d788a9", hex.EncodeToString(beacon.Seed(beaconrig.RealSignature(), "drop")))
}
