package storetest

import (
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// adjustmentSamples has the first event of an adjustment that takes several.
func adjustmentSamples() []events.Payload {
	return []events.Payload{&pb.StockAdjusted{
		Delta: -1, Total: 13, Lines: []*pb.Line{{Item: "US 9.5", Quantity: 2}, {Item: "socks", Quantity: -3}},
		LinesLeft: new(int64(2)), PendingDeltas: []int64{0, 0, 4, -1},
	}}
}
