package storetest

import (
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Purchases returns new events of the usual kind and size.
func Purchases(count int) []events.Event {
	now := time.Now()
	expiry := timestamppb.New(now.Add(10 * time.Minute))
	batch := make([]events.Event, count)
	for i := range batch {
		reserved := &pb.StockReserved{UserId: "buyer-" + strconv.Itoa(1e9+i), Quantity: 1, Source: pb.Source_http, ExpiresAt: expiry}
		batch[i] = events.New(reserved, now)
		reserved.IdempotencyKey = batch[i].ID.String()
		reserved.ReservationId = reserved.IdempotencyKey[:24]
	}
	return batch
}

// Samples returns one event of every type, with every field set. Each call gives the same events.
func Samples() []events.Event {
	const beyondFloats = 1<<53 + 1
	at := time.Date(2026, time.March, 1, 12, 0, 0, 123456000, time.UTC)
	soon, later := timestamppb.New(at.Add(time.Minute)), timestamppb.New(at.Add(time.Hour+time.Nanosecond))
	terms := &pb.Terms{
		Version: 2, Name: "Lamps", Metadata: map[string]string{"sku": "L-1"}, Stock: beyondFloats, Segments: 10,
		PerUserLimit: 3, HoldSeconds: 600, StartsAt: soon, EndsAt: later, Paused: true,
	}
	var samples []events.Event
	for i, payload := range slices.Concat([]events.Payload{
		&pb.SaleCreated{Terms: terms},
		&pb.SaleTermsChanged{Terms: terms},
		&pb.StockAdjusted{Delta: -5, Total: 95, IdempotencyKey: "key"},
		&pb.StockGranted{Segment: 9, Quantity: 4, GrantedTotal: 14},
		&pb.StockReclaimed{Segment: 8, Quantity: 3, ReclaimedTotal: 13},
		&pb.TermsAdopted{Terms: terms},
		&pb.StockReceived{Quantity: 4, ReceivedTotal: 14},
		&pb.StockReturned{Quantity: 3, ReturnedTotal: 13},
		&pb.StockReserved{
			ReservationId: "r", UserId: "ann", Quantity: 2, Source: pb.Source_http, Confirmed: true, ExpiresAt: soon,
			Reference: "cart", IdempotencyKey: "key",
		},
		&pb.ReservationConfirmed{
			ReservationId: "r", UserId: "ann", Quantity: 2, Source: pb.Source_kafka, Reference: "paid", ExpiresAt: later, ReservedAt: soon,
		},
		&pb.ReservationExtended{ReservationId: "r", UserId: "ann", Quantity: 2, Source: pb.Source_http, ExpiresAt: later, PreviousExpiresAt: soon},
		&pb.ReservationReleased{
			ReservationId: "r", UserId: "ann", Quantity: 2, Source: pb.Source_timer, Reason: pb.ReservationReleased_expired, ExpiresAt: soon,
		},
		&pb.LogFormatRaised{Version: 1},
		&pb.SaleTermsChanged{Terms: &pb.Terms{Version: 3}, CommandId: new("minted-1")},
	}, secondFormatSamples(soon, later), thirdFormatSamples(soon), recoverySamples(), attributedSamples(), listSamples(), adjustmentSamples(), seedSamples()) {
		samples = append(samples, events.Stamp(payload, at, 0, uint64(i)))
	}
	return samples
}

func secondFormatSamples(soon, later *timestamppb.Timestamp) []events.Payload {
	cart, totals := []*pb.Line{{Item: "US 9.5", Quantity: 1}, {Item: "socks", Quantity: 2}}, []*pb.Line{{Item: "US 9.5", Quantity: 4}, {Item: "socks", Quantity: 9}}
	seed := []byte("0123456789abcdef0123456789abcdef")
	return []events.Payload{
		&pb.SaleCreated{Terms: &pb.Terms{
			Version: 1, Stock: 12, Segments: 2, MaxHoldSeconds: 900, EarlyStartsAt: soon,
			Items:  []*pb.Item{{Id: "US 9.5", Stock: 5, Name: "Runner", Metadata: map[string]string{"sku": "R-95"}}, {Id: "socks", Stock: 7}},
			Limits: []*pb.Limit{{Items: []string{"US 9.5"}, PerUser: 1}},
		}},
		&pb.StockAdjusted{Delta: 2, Total: 14, Item: "socks"},
		&pb.StockGranted{Segment: 1, Quantity: 3, GrantedTotal: 13, Lines: cart, Totals: totals},
		&pb.StockReclaimed{Segment: 1, Quantity: 3, ReclaimedTotal: 13, Lines: cart, Totals: totals},
		&pb.StockReceived{Quantity: 3, ReceivedTotal: 13, Lines: cart, Totals: totals},
		&pb.StockReturned{Quantity: 3, ReturnedTotal: 13, Lines: cart, Totals: totals},
		&pb.StockReserved{ReservationId: "r", UserId: "ann", Quantity: 3, ExpiresAt: soon, Lines: cart, Metadata: map[string]string{"gift": "yes"}, Early: true},
		&pb.ReservationConfirmed{ReservationId: "r", UserId: "ann", Quantity: 3, Lines: cart},
		&pb.ReservationReleased{ReservationId: "r", UserId: "ann", Quantity: 3, Reason: pb.ReservationReleased_refunded, Lines: cart},
		&pb.ReservationChanged{
			ReservationId: "r", UserId: "ann", Quantity: 3, Source: pb.Source_http, Lines: cart, PreviousQuantity: 1, PreviousLines: cart[:1],
		},
		&pb.UnitsRefunded{
			ReservationId: "r", UserId: "ann", Quantity: 2, Source: pb.Source_http, Lines: cart[1:], Restock: true, IdempotencyKey: "key",
			KeptQuantity: 1, KeptLines: cart[:1], RefundedTotal: 2,
		},
		&pb.UnitsRefunded{ReservationId: "r", UserId: "ann", Quantity: 1, Lines: cart[:1], RefundedTotal: 3},
		&pb.ReservationRetaken{ReservationId: "r", UserId: "ann", Quantity: 3, Source: pb.Source_kafka, Lines: cart, Reference: "late", ReservedAt: soon},
		&pb.RetakeRuledOut{ReservationId: "r", UserId: "ann", Quantity: 3, Source: pb.Source_kafka, Reason: pb.RetakeRuledOut_sold_out},
		&pb.LineJoined{
			ReservationId: "r", UserId: "ann", Quantity: 1, Source: pb.Source_http, Lines: cart[:1], Confirmed: true, Reference: "cart",
			IdempotencyKey: "key", Metadata: map[string]string{"gift": "yes"}, Draw: true, QueuedAt: soon,
		},
		&pb.LineLeft{ReservationId: "r", UserId: "ann", Quantity: 1, Source: pb.Source_timer, Lines: cart[:1], Reason: pb.LineLeft_unserved},
		&pb.SaleDrawn{Seed: seed, Terms: &pb.Terms{
			Version: 2, StartsAt: later, WaitingList: true, DrawOpensAt: soon, LineHoldSeconds: 900, HasLine: true, HasDraw: true, Seed: seed, DrawnAt: later,
		}},
		&pb.LineStockGranted{Segment: 1, Quantity: 3, GrantedTotal: 13, Lines: cart, Totals: totals, Entries: []int64{7, 2}},
		&pb.LineStockReceived{Quantity: 3, ReceivedTotal: 13, Lines: cart, Totals: totals},
		&pb.StockReserved{ReservationId: "r", UserId: "ann", Quantity: 1, Source: pb.Source_line, ExpiresAt: soon, Lines: cart[:1]},
		&pb.ReservationReleased{ReservationId: "r", UserId: "ann", Quantity: 1, Reason: pb.ReservationReleased_refunded, IdempotencyKey: "key"},
		&pb.RefusalsCounted{
			Node: "N", Sequence: 2, Since: soon, Refusals: map[string]int64{"sold_out": 7},
			ItemRefusals: []*pb.ItemRefusals{{Item: "socks", Refusals: map[string]int64{"sold_out": 7}}},
		},
		&pb.SalePurged{Segments: 10},
	}
}

func thirdFormatSamples(paidAt *timestamppb.Timestamp) []events.Payload {
	usd, subtotal, caps := new("USD"), new(int64(2000)), []*pb.Line{{Item: "cap", Quantity: 2, UnitPrice: new(int64(1000))}}
	accepted := &pb.Charge{Reference: "pay-1", Status: pb.Charge_accepted, Amount: new(int64(2500)), PaidAt: paidAt}
	return []events.Payload{
		&pb.LogFormatRaised{Version: 3, LogId: "00000000-0000-4000-8000-000000000000"},
		new(pb.StreamFenced),
		&pb.SaleCreated{Terms: &pb.Terms{
			Version: 1, Stock: 3, Segments: 1, Currency: "USD", Price: new(int64(0)),
			Items: []*pb.Item{{Id: "cap", Stock: 2, Price: new(int64(1000))}, {Id: "sticker", Stock: 1}},
		}},
		&pb.StockReserved{ReservationId: "lamps.1", Quantity: 2, Confirmed: true, Lines: caps, Currency: usd, Subtotal: subtotal, Charge: accepted},
		&pb.LineJoined{ReservationId: "lamps.2", Quantity: 2, Lines: caps, Currency: usd, Subtotal: subtotal, Draw: true, Weight: new(int32(4))},
		&pb.ReservationChanged{ReservationId: "lamps.2", Quantity: 2, Lines: caps, Currency: usd, Subtotal: subtotal, ByBuyer: new(true)},
		&pb.ReservationConfirmed{ReservationId: "lamps.2", Quantity: 2, Lines: caps, Reference: "pay-1", Currency: usd, Subtotal: subtotal, Charge: accepted},
		&pb.ReservationConfirmed{ReservationId: "lamps.3", Quantity: 1, Reference: "order-3", NoCharge: true},
		&pb.ReservationReleased{
			ReservationId: "lamps.4", Quantity: 2, Reason: pb.ReservationReleased_cancelled, Currency: usd, Subtotal: subtotal, PaymentFailed: true,
		},
		&pb.ReservationRetaken{ReservationId: "lamps.4", Quantity: 2, Currency: usd, Subtotal: subtotal, Charge: accepted, WasCancelled: new(true)},
		&pb.ReservationRetaken{ReservationId: "lamps.5", Quantity: 1, Reference: "order-5", NoCharge: new(true)},
		&pb.UnitsRefunded{
			ReservationId: "lamps.4", Quantity: 1, KeptQuantity: 1, RefundedTotal: 1, Currency: usd, Subtotal: new(int64(1000)), KeptSubtotal: new(int64(1000)),
		},
		&pb.ChargeRecorded{
			ReservationId: "lamps.2", UserId: "ann", Source: pb.Source_kafka, Currency: usd, Reference: new("pay-1"), Previous: accepted,
			Charge: &pb.Charge{Reference: "pay-1", Status: pb.Charge_accepted, Amount: new(int64(2500)), AmountRefunded: new(int64(300)), PaidAt: paidAt},
		},
		&pb.ChargeRecorded{ReservationId: "lamps.3", UserId: "bob", Source: pb.Source_http, Charge: &pb.Charge{
			Number: 1, Reference: "pay-2", Status: pb.Charge_returned, Code: new("reference_mismatch"), RefundedInFull: new(true),
			DecimalAmount: new("179.99"), DecimalAmountRefunded: new("179.99"), AmountFromRefund: new(true),
		}},
		&pb.ChargeRecorded{ReservationId: "lamps.6", Currency: usd, Charge: &pb.Charge{
			Status: pb.Charge_to_return, Code: new("payment_mismatch"), Amount: new(int64(1500)), Currency: new("JPY"), PaidAt: paidAt,
		}},
	}
}

// WithUnknownMember returns an event as a later release might have written it in JSON.
func WithUnknownMember() events.Event {
	e := events.New(&pb.StockReceived{Quantity: 1, ReceivedTotal: 2}, time.Now())
	e.OriginalJSON = []byte(`{"quantity":1,"received_total":2,"added_later":{"list":[1,"two"]}}`)
	return e
}

// WithUnknownField returns an event as a later release might have written it in binary: field 99 is 7.
func WithUnknownField() events.Event {
	payload := &pb.StockReceived{Quantity: 1, ReceivedTotal: 2}
	payload.ProtoReflect().SetUnknown([]byte{0x98, 0x06, 7})
	return events.New(payload, time.Now())
}
