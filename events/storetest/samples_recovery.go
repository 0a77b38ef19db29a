package storetest

import (
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// recoverySamples are the events that can say that they were decided while a backup was being recovered.
func recoverySamples() []events.Payload {
	marked := new(true)
	return []events.Payload{
		&pb.StockGranted{Quantity: 1, GrantedTotal: 1, Recovery: marked},
		&pb.LineStockReceived{Quantity: 1, ReceivedTotal: 1, Recovery: marked},
		&pb.StockReserved{ReservationId: "lamps.7", Quantity: 1, Recovery: marked},
		&pb.ReservationChanged{ReservationId: "lamps.7", Quantity: 1, Recovery: marked},
		&pb.ReservationExtended{ReservationId: "lamps.7", Quantity: 1, Recovery: marked},
		&pb.ReservationConfirmed{ReservationId: "lamps.7", Quantity: 1, Recovery: marked},
		&pb.ReservationReleased{ReservationId: "lamps.7", Quantity: 1, Reason: pb.ReservationReleased_refunded, Recovery: marked},
		&pb.ReservationRetaken{ReservationId: "lamps.8", Quantity: 1, Recovery: marked},
		&pb.LineLeft{ReservationId: "lamps.9", Quantity: 1, Reason: pb.LineLeft_cancelled, Recovery: marked},
	}
}
