package audit_test

import (
	"crypto/sha256"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/beacon"
	"flashsale/projections/audit"
	"flashsale/projections/internal/spill"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig/beaconrig"
)

func committed(terms *pb.Terms) { terms.Commitment = new(sha256.Sum256(seed))[:] }

func startingAt(at time.Time) func(*pb.Terms) {
	return func(terms *pb.Terms) { terms.StartsAt, terms.BeaconRound = timestamppb.New(at), beacon.RoundFor(at) }
}

var realStart = beacon.DueAt(beaconrig.RealRound).Add(-10 * time.Second)

// byBeacon is a sale that waits for the real round, and was created some time before its start.
func byBeacon(lead time.Duration) *lineScript {
	terms := &pb.Terms{Version: 1, Segments: 2, HasLine: true, HasDraw: true, DrawBeacon: true}
	startingAt(realStart)(terms)
	s := &script{Auditor: audit.New(spill.InMemory(), "a"), now: realStart.Add(-lead), revisions: map[int]events.Revision{}}
	s.log(pool, &pb.SaleCreated{Terms: terms})
	return &lineScript{script: s, terms: terms}
}

func (s *lineScript) drawFrom(signature, seed []byte) *lineScript {
	s.wait(time.Hour)
	s.log(pool, &pb.SaleDrawn{Seed: seed, Terms: s.next(func(t *pb.Terms) { t.Seed, t.BeaconSignature = seed, signature })})
	return s
}

func TestASeedMustBeTheOneThatWasPromised(t *testing.T) {
	signature, forged := beaconrig.RealSignature(), beaconrig.Sign(beaconrig.RealRound)
	for _, sound := range []*lineScript{
		newLineScript(withDraw, committed).drawn(),
		newLineScript(withDraw).patch(committed).drawn(),
		byBeacon(time.Hour).patch(startingAt(realStart.Add(time.Hour))).patch(startingAt(realStart)).drawFrom(signature, beacon.Seed(signature, "a")),
	} {
		require.Empty(t, sound.Findings())
	}
	for detail, log := range map[string]*lineScript{
		"not the one of the commitment": newLineScript(withDraw, committed).after(time.Hour).draw(make([]byte, 32)),
		"changes the commitment":        newLineScript(withDraw, committed).patch(func(t *pb.Terms) { t.Commitment = nil }),
		"has no draw":                   newLineScript(committed),
		"changes draw_beacon":           byBeacon(time.Hour).patch(func(t *pb.Terms) { t.DrawBeacon = false }),
		"starts_at gives 1000":          byBeacon(time.Hour).patch(func(t *pb.Terms) { t.BeaconRound++ }),
		"known by then":                 byBeacon(-10 * time.Second),
		"under a minute":                byBeacon(time.Minute).patch(startingAt(realStart.Add(time.Hour))),
		"not the beacon's":              byBeacon(time.Hour).drawFrom(forged, beacon.Seed(forged, "a")),
		"signature gives":               byBeacon(time.Hour).drawFrom(signature, beacon.Seed(signature, "b")),
	} {
		found := log.Findings()
		require.Len(t, found, 1, detail)
		require.Equal(t, audit.CheckDraw, found[0].GetCheck())
		require.Contains(t, found[0].GetDetail(), detail)
	}
}
