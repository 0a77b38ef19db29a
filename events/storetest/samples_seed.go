package storetest

import (
	"bytes"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// seedSamples have the terms that say where a draw's seed comes from.
func seedSamples() []events.Payload {
	seed := bytes.Repeat([]byte{0x5e}, 32)
	return []events.Payload{
		&pb.SaleTermsChanged{Terms: &pb.Terms{Version: 2, HasLine: true, HasDraw: true, Commitment: bytes.Repeat([]byte{0xc0}, 32)}},
		&pb.SaleDrawn{Seed: seed, By: new("ann"), Terms: &pb.Terms{
			Version: 2, HasLine: true, HasDraw: true, Seed: seed, DrawBeacon: true, BeaconRound: 1000, BeaconSignature: bytes.Repeat([]byte{0xb4}, 48),
		}},
	}
}
