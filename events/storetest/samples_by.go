package storetest

import (
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// attributedSamples are the events that can say who caused them.
func attributedSamples() []events.Payload {
	by, terms := new("zoë@shop.example"), &pb.Terms{Version: 1, Stock: 1, Segments: 1}
	return []events.Payload{
		&pb.SaleCreated{Terms: terms, By: by},
		&pb.SaleTermsChanged{Terms: terms, By: by},
		&pb.StockAdjusted{Delta: 1, Total: 2, By: by},
		&pb.ReservationChanged{ReservationId: "lamps.10", Quantity: 2, By: new("buyer")},
		&pb.ReservationExtended{ReservationId: "lamps.10", Quantity: 2, By: by},
		&pb.ReservationConfirmed{ReservationId: "lamps.10", Quantity: 2, By: new("kafka")},
		&pb.UnitsRefunded{ReservationId: "lamps.10", Quantity: 1, KeptQuantity: 1, RefundedTotal: 1, By: by},
		&pb.ChargeRecorded{ReservationId: "lamps.10", Charge: &pb.Charge{Number: 1, Status: pb.Charge_to_return}, By: by},
		&pb.ReservationReleased{ReservationId: "lamps.10", Quantity: 1, Reason: pb.ReservationReleased_refunded, By: by},
		&pb.ReservationRetaken{ReservationId: "lamps.11", Quantity: 1, By: by},
		&pb.RetakeRuledOut{ReservationId: "lamps.12", Quantity: 1, Reason: pb.RetakeRuledOut_sold_out, By: by},
		&pb.LineLeft{ReservationId: "lamps.13", Quantity: 1, Reason: pb.LineLeft_cancelled, By: by},
		&pb.SalePurged{Segments: 1, By: by},
	}
}
