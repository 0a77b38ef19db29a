package gateway

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	"flashsale/internal/beacon"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/rig/beaconrig"
)

var realRound = fmt.Sprintf(`{"signature":"%x"}`, beaconrig.RealSignature())

// awaitingRealRound logs a sale from 2023, which the rules would no longer create, and returns its path.
func (n node) awaitingRealRound() string {
	starts := beacon.DueAt(beaconrig.RealRound).Add(-10 * time.Second)
	created := events.New(&pb.SaleCreated{Terms: &pb.Terms{
		Version: 1, Segments: 1, HasLine: true, HasDraw: true, StartsAt: timestamppb.New(starts), DrawBeacon: true, BeaconRound: beaconrig.RealRound,
	}}, starts)
	require.NoError(n.t, events.Commit(n.t.Context(), n.server.log, events.SaleStream("real"), events.NoStream, []events.Event{created}, events.Guard{}))
	n.await("/v1/sales/real/draw", `"beacon_round":1000`)
	return "/v1/sales/real"
}

func TestADrawByBeaconShowsItsRoundAndTakesNoOtherSignature(t *testing.T) {
	t.Parallel()
	n := start(t, withKeys)
	n.call("PUT /v1/sales/drop", `{"stock":1,"draw_beacon":true}`).refused(422, "invalid_request")
	n.createSale("drop", `{"stock":1,"draw_beacon":true,"draw_opens_at":"2020-01-01T00:00:00Z","starts_at":"2100-01-01T00:00:00Z"}`)
	n.call("GET /v1/sales/drop", "").has(`"draw_beacon":true`)
	n.as("").await("/v1/sales/drop/draw", `"commitment":null,"beacon_round":803213816,"beacon_signature":null`)
	n.call("PATCH /v1/sales/drop", `{"starts_at":`+timeIn(time.Minute)+`}`).refused(422, "invalid_request")
	n.call("PATCH /v1/sales/drop", `{"draw_beacon":false}`).refused(422, "invalid_request")
	n.call("PATCH /v1/sales/drop", `{"starts_at":"2100-01-01T00:00:03Z"}`).is(200)
	n.await("/v1/sales/drop/draw", `"beacon_round":803213817`)

	known := fmt.Sprintf("%x", beaconrig.RealSignature())
	for body, cause := range map[string]string{
		`{}`:                                    "signature is required",
		`{"signature":"xyz"}`:                   "in hex",
		`{"signature":"` + known + known + `"}`: "96 bytes",
		`{"round":1000,"randomness":"ab","signature":" ` + strings.ToUpper(known) + `\n"}`: "not the beacon's for round 803213817",
	} {
		refused := n.call("POST /v1/sales/drop/draw", body)
		refused.refused(422, "invalid_request")
		refused.has(cause)
	}
	n.call("POST /v1/sales/other/draw", `{"signature":"`+known+`"}`).refused(404, "not_found")
}
