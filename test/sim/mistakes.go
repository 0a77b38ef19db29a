package sim

import (
	"fmt"
	"strings"
	"time"

	pb "flashsale/proto/flashsale/v1"

	"google.golang.org/protobuf/proto"

	"flashsale/events"
	"flashsale/internal/domain"
)

// Mistakes are commands that can only be refused. They carry no name that finality knows, or the name of an event that
// is in the log already, so the ledger objects if one has an effect.

// mustRefuse sends a mistake once, and takes any passing refusal in place of the right one.
func (w *world) mustRefuse(to events.Stream, request *pb.Request, code pb.Refusal_Code) {
	w.client(message{to: to, request: request}, func(reply *pb.Reply) bool {
		switch refusal := decisiveRefusal(reply); {
		case refusal.GetCode() == code:
			w.result.Counts["mistake: "+code.String()]++
		case !refusal.Transient():
			w.violate("a mistake is not refused with %s: %v is answered %v", code, request, reply)
		}
		return true
	})
}

// makesMistakes is false where the log may lose the event that makes a command one.
func (w *world) makesMistakes() bool {
	return w.conditions.mistakes && w.conditions.faulty && w.chance(0.3)
}

// mistakeBeforeCreation needs a sale that nobody has tried to create.
func (w *world) mistakeBeforeCreation(terms *pb.Terms) {
	wrong := proto.CloneOf(terms)
	wrong.StartsAt, wrong.EndsAt = drawTime(time.Second), drawTime(0)
	w.mustRefuse(events.SaleStream(saleID), &pb.Request{Kind: &pb.Request_Create{Create: wrong}}, pb.Refusal_invalid_request)
	w.mustRefuse(events.SaleStream(saleID), &pb.Request{Kind: &pb.Request_Describe{Describe: new(pb.Signal)}}, pb.Refusal_not_found)
	w.mustRefuse(events.SegmentStream(saleID, 0), &pb.Request{Kind: &pb.Request_Poke{Poke: new(pb.Signal)}}, pb.Refusal_busy)
	w.runFor(3 * callTimeout)
}

// reuseKey repeats a purchase that has succeeded, with one thing changed.
func (w *world) reuseKey(bought *pb.Purchase) {
	p := proto.CloneOf(bought)
	switch w.random.IntN(5) {
	case 0:
		p.Quantity++
	case 1:
		p.Item, p.Lines = "other", nil
	case 2:
		p.Metadata = map[string]string{"other": ""}
	case 3:
		p.Confirm = !p.GetConfirm()
	default:
		p.Reference = "other"
	}
	w.mustRefuse(w.homeOf(p.GetUserId()), purchaseRequest(p), pb.Refusal_idempotency_key_reused)
}

func (w *world) reuseAdjustmentKey(done *pb.Adjustment) {
	a := proto.CloneOf(done)
	switch {
	case len(a.GetLines()) > 0:
		a.Lines[w.random.IntN(len(a.Lines))].Quantity *= 2
	case w.chance(0.5):
		a.Item = "other"
	default:
		a.Delta++
	}
	w.mustRefuse(events.SaleStream(saleID), &pb.Request{Kind: &pb.Request_Adjustment{Adjustment: a}}, pb.Refusal_idempotency_key_reused)
}

// chargeTwice confirms a sale again, under another reference.
func (w *world) chargeTwice(sold *pb.Reservation) {
	step := &pb.Step{ReservationId: sold.GetId(), Action: pb.Step_confirm, Reference: "other", Source: pb.Source_http}
	w.mustRefuse(w.homeOf(sold.GetUserId()), &pb.Request{Kind: &pb.Request_Step{Step: step}}, pb.Refusal_reference_mismatch)
}

// sendWrongAmount is a notice with no amount, or with one that a sale with prices cannot take.
func (w *world) sendWrongAmount(r *pb.Reservation) {
	step := &pb.Step{ReservationId: r.GetId(), Action: pb.Step_paid, Reference: "other", Source: pb.Source_kafka}
	if w.chance(0.5) {
		step.Action = pb.Step_refunded
	}
	if w.chance(0.5) {
		step.Amount = &pb.Amount{Value: &pb.Amount_Decimal{Decimal: "1.50"}}
	}
	w.mustRefuse(w.homeOf(r.GetUserId()), &pb.Request{Kind: &pb.Request_Step{Step: step}}, pb.Refusal_invalid_request)
}

func (w *world) mistakeOfTheShop() {
	sale, other := events.SaleStream(saleID), proto.CloneOf(w.ledger.terms[0])
	other.Name = "other"
	switch w.random.IntN(4) {
	case 0:
		w.mustRefuse(sale, &pb.Request{Kind: &pb.Request_Create{Create: other}}, pb.Refusal_sale_exists)
	case 1:
		a := &pb.Adjustment{Item: w.nameOf(0), Delta: domain.MaxStock + 1, IdempotencyKey: w.unique()}
		w.mustRefuse(sale, &pb.Request{Kind: &pb.Request_Adjustment{Adjustment: a}}, pb.Refusal_invalid_request)
	default:
		w.mustRefuse(sale, &pb.Request{Kind: &pb.Request_Patch{Patch: w.drawWrongPatch()}}, pb.Refusal_invalid_request)
	}
}

func (w *world) drawWrongPatch() *pb.TermsPatch {
	item := &pb.TermsPatch_ItemPatch{Id: itemIDs[0]}
	switch die := w.random.IntN(40); {
	case die == 0:
		return &pb.TermsPatch{Metadata: &pb.TermsPatch_Metadata{Entries: map[string]string{"long": strings.Repeat("x", events.MaxAppendBytes)}}}
	case die == 1:
		patch := new(pb.TermsPatch)
		for n := range domain.MaxItems + 1 {
			patch.Items = append(patch.Items, &pb.TermsPatch_ItemPatch{Id: fmt.Sprint(n), Metadata: new(pb.TermsPatch_Metadata)})
		}
		return patch
	case die < 6:
		return &pb.TermsPatch{Currency: new("EUR")}
	case die < 15:
		item.Stock = new(int64(1000))
		return &pb.TermsPatch{Items: []*pb.TermsPatch_ItemPatch{item}}
	case die < 19 && w.ledger.line.exists:
		return &pb.TermsPatch{EndsAt: &pb.TermsPatch_Time{Time: drawTime(-time.Hour)}}
	case die < 22 && w.ledger.terms[0].GetDrawOpensAt() == nil:
		return &pb.TermsPatch{DrawOpensAt: &pb.TermsPatch_Time{Time: drawTime(-2 * time.Second)}, StartsAt: &pb.TermsPatch_Time{Time: drawTime(-time.Second)}}
	case die < 28:
		return &pb.TermsPatch{EarlyStartsAt: &pb.TermsPatch_Time{Time: drawTime(time.Hour)}}
	default:
		return &pb.TermsPatch{HoldSeconds: new(int64(9)), MaxHoldSeconds: new(int64(8))}
	}
}

// mistakeOfANode is what a later release may send, or a node that remembers a sale which the log has lost.
func (w *world) mistakeOfANode() {
	home := w.homeOf("stranger")
	switch die := w.random.IntN(5); {
	case die == 0:
		w.mustRefuse(events.SaleStream(saleID), new(pb.Request), pb.Refusal_busy)
	case die == 1:
		w.mustRefuse(home, &pb.Request{Kind: &pb.Request_BuyerQuery{BuyerQuery: &pb.BuyerQuery{UserId: "stranger", Cursor: "other"}}}, pb.Refusal_cursor_invalid)
	case die == 2:
		w.mustRefuse(home, purchaseRequest(&pb.Purchase{UserId: "stranger", Item: "other", Quantity: 1}), pb.Refusal_invalid_request)
	case die == 3 && w.conditions.shared && home.Segment > 0:
		w.mustRefuse(events.SegmentStream(saleID, 0), purchaseRequest(&pb.Purchase{UserId: "stranger", Item: w.nameOf(0), Quantity: 1}), pb.Refusal_busy)
	default:
		w.mustRefuse(home, new(pb.Request), pb.Refusal_busy)
	}
}
