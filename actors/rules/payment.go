package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// A notice adds what it says to its charge, and the merged charge is judged. What a charge has only grows, and a
// refusal stays on it, so notices may come in any order and any number of times.

// payment is a confirmation or a notice, with all that it is decided on.
type payment struct {
	*Segment
	ordinal uint32
	r       *pb.Reservation
	step    *pb.Step
	now     time.Time
	// charge has no Charge for a confirmation that names none.
	charge chargeNews
}

// newPayment checks a step's amounts, and finds its charge.
func (s *Segment) newPayment(ordinal uint32, r *pb.Reservation, step *pb.Step, now time.Time) (p payment, refusal *pb.Refusal) {
	p = payment{Segment: s, ordinal: ordinal, r: r, step: step, now: now}
	if refusal := p.checkInput(); refusal != nil || step.GetAction() == pb.Step_confirm && step.GetReference() == "" {
		return p, refusal
	}
	p.charge, refusal = findCharge(s.book.chargesOf(ordinal), step.GetReference())
	return p, refusal
}

func (p *payment) checkInput() *pb.Refusal {
	step, action := p.step, p.step.GetAction()
	switch {
	case p.items.Named() && step.GetUnreadableGoods() != "":
		return invalid("%s", step.GetUnreadableGoods())
	case !p.priced() && action == pb.Step_confirm && step.GetSubtotal() != nil:
		return invalid("subtotal cannot be compared, since the sale has no prices")
	case !p.priced():
		return nil
	}
	return cmp.Or(
		p.checkAmount("amount", step.GetAmount(), action == pb.Step_paid),
		p.checkAmount("subtotal", step.GetSubtotal(), false),
		p.checkAmount("amount_refunded", step.GetAmountRefunded(), action == pb.Step_refunded),
	)
}

func (p *payment) checkAmount(field string, amount *pb.Amount, required bool) *pb.Refusal {
	if _, whole := amount.GetValue().(*pb.Amount_Whole); whole || amount == nil && !required {
		return nil
	}
	must, currency := "must be", p.terms.GetCurrency()
	if amount == nil {
		must = "is required in a sale with prices, and is"
	}
	return invalid("%s %s a whole number of the smallest unit of %s: 17999 for %s", field, must, currency, domain.FormatMoney("17999", currency))
}

// decidePaid takes a confirmation, or the notice that a charge was paid.
func (p *payment) decidePaid() Decision {
	c := p.charge
	if refusal := p.mergePaid(); refusal != nil {
		return refusedAs(p.r, refusal)
	}
	switch status := p.r.GetStatus(); {
	case c.GetCode() != "":
		code := pb.Refusal_Code(pb.Refusal_Code_value[c.GetCode()])
		return p.refuse(code, "this charge has been refused, which is final; return it")
	case status == pb.Reservation_confirmed || status == pb.Reservation_refunded:
		return p.payOrder()
	case status != pb.Reservation_held && !p.mayRetake():
		return p.refuseAsStatus("")
	}
	if mismatch := p.compare(p.goodsOf(p.ordinal), p.book.revisions[p.ordinal].byBuyer); mismatch != "" {
		return p.refuse(pb.Refusal_payment_mismatch, mismatch)
	}
	if p.r.GetStatus() != pb.Reservation_held {
		return p.decideRetake()
	}
	p.accept()
	return p.sell(&pb.ReservationConfirmed{
		ReservationId: p.r.GetId(), UserId: p.r.GetUserId(), Quantity: p.r.GetQuantity(), Lines: p.r.GetLines(), Source: p.step.GetSource(),
		Reference: p.r.GetReference(), ExpiresAt: timestamp(p.r.GetExpiresAtUs()), ReservedAt: timestamp(p.heldSince(p.ordinal)),
		Currency: p.currency(), Subtotal: p.r.Subtotal, Charge: c.Charge, NoCharge: c.Charge == nil && p.r.GetReference() != "",
	})
}

// mergePaid records the amount that was paid, in place of any that the notice of a refund has given.
func (p *payment) mergePaid() *pb.Refusal {
	c, given := p.charge, amountIn(p.step.GetAmount())
	if c.Charge == nil {
		return nil
	}
	switch earlier := amountOf(c.Charge); {
	case !given.known():
	case c.GetAmountFromRefund() || !earlier.known():
		c.Amount, c.DecimalAmount, c.AmountFromRefund = given.whole, given.decimal, nil
		if p.step.GetCurrency() != "" {
			c.Currency = p.otherCurrency()
		}
	case p.priced() && c.Code == nil && given.compare(earlier) != 0:
		return invalid("amount is %d, and this charge was paid with %d; give each charge its own reference", *given.whole, c.GetAmount())
	}
	if c.GetPaidAt() == nil {
		c.PaidAt = timestamp(p.now.UnixMicro())
	}
	return nil
}

// otherCurrency is nil unless the notice has another currency than the sale.
func (p *payment) otherCurrency() *string {
	currency := p.step.GetCurrency()
	if !p.priced() || currency == "" || currency == p.terms.GetCurrency() {
		return nil
	}
	if _, known := domain.Decimals(currency); !known {
		currency = "XXX"
	}
	return &currency
}

// payOrder takes a payment for a reservation that is an order already.
func (p *payment) payOrder() Decision {
	c := p.charge
	if c.paying != nil {
		return p.refuse(pb.Refusal_reference_mismatch, "another charge has paid for the order, so return this one")
	}
	if mismatch := p.compare(p.soldGoods(), false); mismatch != "" && !p.isRepeat() {
		return p.refuse(pb.Refusal_payment_mismatch, mismatch)
	}
	// The refund of a charge that turned out to be for other goods may have ended the order.
	if p.r.GetStatus() == pb.Reservation_refunded && c.Charge != nil && !domain.PaysOrder(c.previous) && p.hasRefusedCharge() {
		return p.refuseAsStatus("")
	}
	return p.settleOrderCharge()
}

// isRepeat reports whether the order's charge has been through this comparison, or was paid before there was one.
// A purchase, a confirmation or a refund can tie a charge to an order without it, and then no amount has been paid yet.
func (p *payment) isRepeat() bool {
	earlier := p.charge.previous
	return p.step.GetAction() == pb.Step_paid && domain.PaysOrder(earlier) &&
		(amountOf(earlier).known() && !earlier.GetAmountFromRefund() || p.book.at(p.ordinal).has(paidInOldFormat))
}

func (p *payment) hasRefusedCharge() bool {
	return slices.ContainsFunc(p.book.chargesOf(p.ordinal), func(c *pb.Charge) bool { return c.Code != nil })
}

// soldGoods is what an order had before any refund.
func (p *payment) soldGoods() goods {
	if sold := p.book.revisions[p.ordinal].sold; sold.cart != nil {
		return sold
	}
	return p.goodsOf(p.ordinal)
}

// compare says how what was paid for differs from some goods, if it does. The shop does not hear of a change that a
// buyer makes, so after one the payment must say what it is for.
func (p *payment) compare(g goods, changedByBuyer bool) (mismatch string) {
	step, identified := p.step, false
	if subtotal := cmp.Or(step.GetSubtotal(), step.GetAmount()); p.priced() {
		if currency := cmp.Or(step.GetCurrency(), p.charge.GetCurrency(), p.terms.GetCurrency()); currency != p.terms.GetCurrency() {
			return fmt.Sprintf("the payment is in %s, and the reservation in %s", currency, p.terms.GetCurrency())
		}
		if subtotal != nil && subtotal.GetWhole() != g.subtotal() {
			return fmt.Sprintf("the payment is for goods of %d, and the reservation's cost %d", subtotal.GetWhole(), g.subtotal())
		}
		identified = step.GetSubtotal() != nil || subtotal != nil && !p.hadOtherGoodsAtSamePrice(g)
	}
	item, lines := p.namedGoods()
	same := step.GetQuantity() == 0 || step.GetQuantity() == g.cart.Sum()
	if len(lines) > 0 {
		cart, _ := readCart(p.items, "", 0, lines)
		same = slices.Equal(cart, g.cart)
	} else if item != "" {
		same = same && len(g.cart) == 1 && p.items.ID(g.cart[0].Item) == item
	}
	identified = identified || len(lines) > 0 || step.GetQuantity() > 0 && (item != "" || p.items.Len() == 1)
	switch {
	case !same:
		return "the payment is for other goods than the reservation's, which are " + p.describe(g.cart)
	case changedByBuyer && !identified:
		return "the buyer has changed the hold, so send the lines, or the item and quantity, that you charged for"
	default:
		return ""
	}
}

// hadOtherGoodsAtSamePrice reports whether an amount could be for earlier contents of the hold, as after a change of size.
func (p *payment) hadOtherGoodsAtSamePrice(g goods) bool {
	earlier := p.book.revisions[p.ordinal].earlier
	return len(earlier) == maxEarlier && p.items.Len() > 1 ||
		slices.ContainsFunc(earlier, func(e goods) bool { return e.subtotal() == g.subtotal() && !slices.Equal(e.cart, g.cart) })
}

// namedGoods leaves out what a notice says of items in a sale that has none: those fields are the sender's own.
func (p *payment) namedGoods() (item string, lines []*pb.Line) {
	if !p.items.Named() && p.step.GetAction() != pb.Step_confirm {
		return "", nil
	}
	return p.step.GetItem(), p.step.GetLines()
}

func (s *Segment) describe(cart domain.Cart) string {
	if !s.items.Named() {
		return fmt.Sprint("a quantity of ", cart.Sum())
	}
	lines := make([]string, len(cart))
	for i, u := range cart {
		lines[i] = fmt.Sprintf("%d of %q", u.Count, s.items.ID(u.Item))
	}
	return strings.Join(lines, ", ")
}

// accept makes the charge, if there is one, the one that pays for the reservation.
func (p *payment) accept() {
	if c := p.charge.Charge; c != nil {
		p.setStatus(pb.Charge_accepted, pb.Charge_refunded)
		p.r.Reference = cmp.Or(p.r.GetReference(), c.GetReference())
		domain.ShowCharge(p.r, c)
	}
}

// setStatus picks one by whether all of the charge has been refunded. Until a notice gives the amount, the subtotal
// stands for it, so a charge that seemed wholly refunded is accepted again if its amount turns out larger.
func (p *payment) setStatus(kept, refunded pb.Charge_Status) {
	c := p.charge.Charge
	paid, back := amountOf(c), refundOf(c)
	if !paid.known() && p.priced() && kept == pb.Charge_accepted {
		paid.whole = new(p.soldGoods().subtotal())
	}
	c.Status = kept
	if c.GetRefundedInFull() || paid.known() && back.known() && back.compare(paid) >= 0 {
		c.Status = refunded
		if amountOf(c).known() {
			c.AmountRefunded, c.DecimalAmountRefunded = c.Amount, c.DecimalAmount
		}
	}
}

// sell logs the event that makes an order. If the notice of the whole refund came first, that refund follows at once.
func (p *payment) sell(event events.Payload) Decision {
	p.r.Status = pb.Reservation_confirmed
	return p.refundIfDue(event)
}

func (p *payment) refundIfDue(event events.Payload) Decision {
	decision := Decision{Event: event, Outcome: &pb.Outcome{Reservation: p.r}}
	if p.charge.GetStatus() == pb.Charge_refunded && p.r.GetStatus() == pb.Reservation_confirmed {
		decision = decision.then(p.released(p.r, pb.ReservationReleased_refunded, p.step.GetSource()))
		p.r.Status, p.r.RefundedQuantity = pb.Reservation_refunded, p.r.GetRefundedQuantity()+p.r.GetQuantity()
	}
	return decision
}

// settleOrderCharge logs what is new about the charge of an order.
func (p *payment) settleOrderCharge() Decision {
	lacked := p.r.GetReference() == ""
	p.accept()
	recorded := p.recorded()
	if recorded == nil {
		return done(p.r)
	}
	if lacked && p.r.GetReference() != "" {
		recorded.Reference = new(p.r.GetReference())
	}
	return p.refundIfDue(recorded)
}

// recorded is nil if the charge is as it was.
func (p *payment) recorded() *pb.ChargeRecorded {
	c := p.charge
	if c.Charge == nil || c.previous != nil && proto.Equal(c.Charge, c.previous) {
		return nil
	}
	return &pb.ChargeRecorded{
		ReservationId: p.r.GetId(), UserId: p.r.GetUserId(), Source: p.step.GetSource(), Charge: c.Charge, Previous: c.previous, Currency: p.currency(),
	}
}

// withRecord adds the news of the charge to a decision, if there is any.
func (p *payment) withRecord(decision Decision) Decision {
	if recorded := p.recorded(); recorded != nil {
		return decision.then(recorded)
	}
	return decision
}

// refuse logs a notice's charge as one to return, which makes the refusal final. A confirmation only sets conditions,
// so it leaves nothing behind.
func (p *payment) refuse(code pb.Refusal_Code, detail string) Decision {
	decision := refuseStep(p.r, code, detail)
	if p.step.GetAction() == pb.Step_confirm {
		return decision
	}
	if domain.PaysOrder(p.charge.previous) {
		p.r.PaymentReference, p.r.Amount, p.r.AmountRefunded, p.r.PaidAtUs = "", nil, nil, 0
	}
	p.charge.Code = new(code.String())
	p.setStatus(pb.Charge_to_return, pb.Charge_returned)
	return p.withRecord(decision)
}

func (p *payment) refuseAsStatus(cause string) Decision {
	refusal := wrongStatus(p.r, pb.Step_confirm).Outcome.GetRefusal()
	if p.r.GetStatus() == pb.Reservation_expired {
		refusal = holdExpired(p.r).Outcome.GetRefusal()
	}
	if cause != "" {
		cause = ", and " + cause
	}
	return p.refuse(refusal.GetCode(), refusal.GetDetail()+cause)
}

func (p *payment) mayRetake() bool {
	return p.step.GetRetake() && (p.r.GetStatus() == pb.Reservation_expired ||
		p.r.GetStatus() == pb.Reservation_cancelled && p.step.GetAction() == pb.Step_paid && p.book.at(p.ordinal).has(paymentFailed))
}

// decideRetake sells the units of a hold that has ended to its buyer after all, whatever the sale's window says.
func (p *payment) decideRetake() Decision {
	if p.book.at(p.ordinal).has(retakeRuledOut) {
		return p.refuseAsStatus("a retake has been refused or its payment refunded, which is final")
	}
	if obstacle, found := p.obstacle(p.r.GetUserId(), p.book.cart(p.ordinal), p.now); obstacle.Outcome != nil {
		return p.failRetake(pb.RetakeRuledOut_limit_reached, obstacle.Outcome.GetRefusal())
	} else if found {
		return obstacle
	}
	p.accept()
	return p.sell(&pb.ReservationRetaken{
		ReservationId: p.r.GetId(), UserId: p.r.GetUserId(), Quantity: p.r.GetQuantity(), Lines: p.r.GetLines(), Source: p.step.GetSource(),
		Reference: p.r.GetReference(), ReservedAt: timestamp(p.heldSince(p.ordinal)), Currency: p.currency(), Subtotal: p.r.Subtotal,
		Charge: p.charge.Charge, NoCharge: onlyIf(p.charge.Charge == nil && p.r.GetReference() != ""),
		WasCancelled: onlyIf(p.r.GetStatus() == pb.Reservation_cancelled),
	})
}

// failRetake logs the refusal. The shop now returns the money, so a repeat must not succeed.
func (p *payment) failRetake(reason pb.RetakeRuledOut_Reason, cause *pb.Refusal) Decision {
	if p.recovery.Active { // What is in the way may have ended after the backup, so the charge may be right.
		return refuseStep(p.r, pb.Refusal_paused, "it cannot be retaken yet: "+cause.GetDetail())
	}
	return p.ruleOutRetakes(p.refuseAsStatus("it cannot be retaken: "+cause.GetDetail()), reason)
}

// ruleOutRetakes makes an expiry final.
func (p *payment) ruleOutRetakes(decision Decision, reason pb.RetakeRuledOut_Reason) Decision {
	if p.r.GetStatus() != pb.Reservation_expired || p.book.at(p.ordinal).has(retakeRuledOut) {
		return decision
	}
	return decision.then(&pb.RetakeRuledOut{
		ReservationId: p.r.GetId(), UserId: p.r.GetUserId(), Quantity: p.r.GetQuantity(), Source: p.step.GetSource(), Reason: reason,
	})
}

// onlyIf is a flag that an event leaves out unless it is set.
func onlyIf(set bool) *bool {
	if !set {
		return nil
	}
	return &set
}
