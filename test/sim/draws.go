package sim

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "flashsale/proto/flashsale/v1"
)

// catalog is what a seed's clients know of the sale.
type catalog struct {
	// items counts those that they ask for, and is 0 in a sale without items. The last may not have been added yet.
	items   int
	opening int
	// largest bounds a quantity.
	largest int64
	// line is set if the sale has one, or is going to.
	line   bool
	priced bool
	// requested is the terms that the sale is created with, and growth has the fillers that each patch adds, by its id.
	requested *pb.Terms
	growth    map[string][]*pb.TermsPatch_ItemPatch
	// ownTerms is set if items may have limits and windows of their own.
	ownTerms bool
}

func (w *world) drawTerms() *pb.Terms {
	terms := &pb.Terms{Segments: 1 + w.random.Int32N(5), PerUserLimit: w.drawLimit(), HoldSeconds: 1 + w.random.Int64N(2)}
	w.catalog.largest = 1 + w.random.Int64N(5)
	scarcity := int64(1)
	if w.catalog.line = w.chance(0.5); w.catalog.line {
		w.drawLine(terms)
		scarcity += w.random.Int64N(4)
	}
	if w.catalog.priced = w.chance(0.5); w.catalog.priced {
		terms.Currency, terms.Price = "USD", w.drawPrice()
	}
	if w.random.IntN(3) == 0 {
		terms.Stock = w.random.Int64N(30) / scarcity
		return terms
	}
	w.catalog.opening = 1 + w.random.IntN(4)
	w.catalog.items = w.catalog.opening
	if w.chance(0.3) {
		terms.Price = nil
	}
	for _, id := range itemIDs[:w.catalog.items] {
		item := &pb.Item{Id: id, Stock: w.random.Int64N(8+24/int64(w.catalog.items)) / scarcity, Price: w.drawItemPrice(terms)}
		terms.Items, terms.Stock = append(terms.Items, item), terms.GetStock()+item.GetStock()
	}
	terms.Limits = w.drawLimits()
	if w.catalog.ownTerms = w.chance(0.4); w.catalog.ownTerms {
		w.giveOwnTerms(terms.GetItems())
	}
	return terms
}

// drawPrice has few values, so that different carts can cost the same.
func (w *world) drawPrice() *int64 { return new(100 * w.random.Int64N(8)) }

// drawItemPrice may leave an item to the sale's price, if there is one.
func (w *world) drawItemPrice(terms *pb.Terms) *int64 {
	if !w.catalog.priced || terms.Price != nil && w.chance(0.5) {
		return nil
	}
	return w.drawPrice()
}

func (w *world) drawPricePatch() *pb.TermsPatch {
	if w.catalog.items == 0 || w.chance(0.4) {
		return &pb.TermsPatch{Price: w.drawPrice()}
	}
	return &pb.TermsPatch{Items: []*pb.TermsPatch_ItemPatch{{Id: itemIDs[w.random.IntN(w.catalog.opening)], Price: w.drawPrice()}}}
}

// drawLine leaves some sales to get their waiting list later.
func (w *world) drawLine(terms *pb.Terms) {
	terms.LineHoldSeconds, terms.WaitingList = w.random.Int64N(3), w.chance(0.7)
	hasDraw := w.chance(0.5)
	if hasDraw || w.chance(0.2) {
		terms.StartsAt = w.drawStart()
		if w.chance(0.4) {
			terms.EarlyStartsAt = drawTime(w.upTo(time.Second / 2))
		}
	}
	if hasDraw {
		terms.DrawOpensAt = drawTime(w.upTo(time.Second / 2))
		terms.DrawBeacon = w.chance(0.3)
	}
	if w.chance(0.25) {
		terms.EndsAt = drawTime(faultPeriod*2/3 + w.upTo(faultPeriod/2))
	}
}

func drawTime(sinceEpoch time.Duration) *timestamppb.Timestamp {
	return timestamppb.New(epoch.Add(sinceEpoch).Truncate(time.Millisecond))
}

func (w *world) drawStart() *timestamppb.Timestamp {
	return drawTime(time.Second + w.upTo(faultPeriod/2-time.Second))
}

func (w *world) drawLinePatch() *pb.TermsPatch {
	switch die := w.random.IntN(8); {
	case die == 0:
		return &pb.TermsPatch{End: new(true), EndsAt: &pb.TermsPatch_Time{Time: drawTime(w.now.Sub(epoch))}}
	case die == 1 && w.ledger.terms[0].GetDrawOpensAt() != nil:
		return &pb.TermsPatch{DrawOpensAt: &pb.TermsPatch_Time{Time: drawTime(w.upTo(time.Second / 2))}}
	case die == 1 && w.ledger.terms[0].GetStartsAt() != nil:
		return &pb.TermsPatch{StartsAt: new(pb.TermsPatch_Time)}
	case die < 4 && w.ledger.terms[0].GetStartsAt() != nil:
		return &pb.TermsPatch{StartsAt: &pb.TermsPatch_Time{Time: w.drawStart()}}
	default:
		return &pb.TermsPatch{WaitingList: new(w.chance(0.5))}
	}
}

func (w *world) drawLimit() int64 { return w.random.Int64N(3) * (1 + w.random.Int64N(3)) }

func (w *world) drawLimits() (limits []*pb.Limit) {
	for range w.random.IntN(3) {
		limit := &pb.Limit{PerUser: 1 + w.random.Int64N(5)}
		for _, item := range w.random.Perm(w.catalog.items)[:1+w.random.IntN(w.catalog.items)] {
			limit.Items = append(limit.Items, itemIDs[item])
		}
		limits = append(limits, limit)
	}
	return limits
}

func (w *world) drawItem() string {
	if w.catalog.items == 0 {
		return ""
	}
	return itemIDs[w.random.IntN(w.catalog.items)]
}

func (w *world) drawQuantity() int64 { return 1 + w.random.Int64N(w.catalog.largest) }

// drawCart has its lines in any order, and with repeats.
func (w *world) drawCart() (item string, quantity int64, lines []*pb.Line) {
	if w.catalog.items == 0 || w.chance(0.5) {
		return w.drawItem(), w.drawQuantity(), nil
	}
	for range 1 + w.random.IntN(3) {
		line := &pb.Line{Item: w.drawItem(), Quantity: (1 + w.drawQuantity()) / 2}
		lines, quantity = append(lines, line), quantity+line.GetQuantity()
	}
	return "", quantity, lines
}

func (w *world) drawPurchase(user string) *pb.Purchase {
	p := &pb.Purchase{UserId: user, Confirm: w.chance(0.3), Reference: w.unique()}
	if p.Item, p.Quantity, p.Lines = w.drawCart(); w.catalog.opening == 1 && p.GetItem() == itemIDs[0] && w.chance(0.5) {
		p.Item = ""
	}
	if _, single := cartOf(p).only(); w.catalog.line {
		p.Wait, p.Early = w.chance(0.7) && (single || w.chance(0.1)), w.chance(0.3)
		if w.chance(0.5) {
			p.Weight = 2 + w.random.Int32N(15)
			w.weights[p.GetReference()] = p.GetWeight()
		}
	}
	if p.GetConfirm() && !p.GetWait() && w.chance(0.3) {
		p.PaymentReference = paymentOf(p.GetReference())
	}
	if w.chance(0.2) {
		p.Metadata = map[string]string{"cart": w.unique(), "note": ""}
	}
	return p
}

// paymentOf is the charge that an outright purchase names, if it names any.
func paymentOf(purchase string) string { return "charge-of-" + purchase }

func (w *world) drawPatch() *pb.TermsPatch {
	switch die := w.random.IntN(4); {
	case w.catalog.line && w.chance(0.4):
		return w.drawLinePatch()
	case die == 0:
		return &pb.TermsPatch{PerUserLimit: new(w.drawLimit())}
	case die == 1 && w.catalog.items > 0:
		return &pb.TermsPatch{Limits: &pb.TermsPatch_Limits{Limits: w.drawLimits()}}
	default:
		return &pb.TermsPatch{Paused: new(w.chance(0.5))}
	}
}

// drawStep also says how long after the purchase it comes.
func (w *world) drawStep(r *pb.Reservation) (*pb.Step, time.Duration) {
	step := &pb.Step{ReservationId: r.GetId(), Source: pb.Source_http}
	delay := w.upTo(2500 * time.Millisecond)
	if r.GetStatus() == pb.Reservation_waiting && w.chance(0.1) {
		step.Action = pb.Step_cancel
		return step, delay
	}
	switch w.random.IntN(5) {
	case 0:
		step.Action = pb.Step_change
		if r.GetStatus() == pb.Reservation_confirmed && w.chance(0.9) {
			step.Action = pb.Step_refund
		}
		delay /= 2
	case 1:
		if r.GetStatus() == pb.Reservation_held {
			step.Action, step.Retake = pb.Step_confirm, true
			w.setConditions(step, unitsIn(r), r.GetSubtotal())
			return step, delay + time.Second/2
		}
		step.Action = pb.Step_refund
	default:
		step.Action = pb.Step_Action(w.random.IntN(int(pb.Step_paid))) // The provider sends the others.
	}
	switch step.GetAction() {
	case pb.Step_confirm:
		w.setConditions(step, unitsIn(r), r.GetSubtotal())
	case pb.Step_extend:
		step.ExpiresAtUs = r.GetCreatedAtUs() + w.upTo(4*time.Second).Microseconds()
	case pb.Step_change:
		w.drawChange(step)
	case pb.Step_refund:
		w.drawRefund(step, r)
	}
	return step, delay
}

func (w *world) drawChange(step *pb.Step) {
	step.ByBuyer = w.chance(0.6)
	switch die := w.random.IntN(4); {
	case die == 0:
		step.Quantity = w.drawQuantity()
	case die == 1 && w.catalog.items > 0:
		step.Item = w.drawItem()
	default:
		step.Item, step.Quantity, step.Lines = w.drawCart()
	}
}

// drawRefund has few keys, so that they meet again, with the same units and with others.
func (w *world) drawRefund(step *pb.Step, r *pb.Reservation) {
	step.NoRestock, step.IdempotencyKey = w.chance(0.2), []string{"", "a", "b", "c"}[w.random.IntN(4)]
	switch die := w.random.IntN(3); {
	case die == 0:
	case die == 1 || len(r.GetLines()) == 0:
		step.Quantity = 1 + w.random.Int64N(r.GetQuantity())
	default:
		for range 1 + w.random.IntN(2) {
			line := r.GetLines()[w.random.IntN(len(r.GetLines()))]
			step.Lines = append(step.Lines, &pb.Line{Item: line.GetItem(), Quantity: 1})
			step.Quantity++
		}
	}
}
