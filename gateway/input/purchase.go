package input

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-faster/jx"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const (
	maxBatch          = 1000
	maxUserIDBytes    = 128
	maxReferenceBytes = 128
)

var (
	purchaseFields  = []string{"user_id", "quantity", "confirm", "reference", "item", "lines", "metadata", "early", "wait", "weight", "payment_reference", "recovery"}
	batchItemFields = slices.Concat(purchaseFields, []string{"idempotency_key"})
)

// Purchase reads one purchase. If the caller is a buyer, user_id defaults to theirs, so the body may be empty.
func Purchase(body []byte, buyer string) (*pb.Purchase, *pb.Refusal) {
	purchase := &pb.Purchase{UserId: buyer}
	if buyer != "" && saysNothing(body) {
		body = []byte("{}")
	}
	return purchase, read(body, func(r *reader) { r.purchase(purchase, purchaseFields, buyer != "") })
}

// Batch is a list of purchases, of which some may have broken a rule.
type Batch struct {
	// Refusals has an entry for every item: nil for a valid one.
	Refusals []*pb.Refusal
	// Valid holds the valid items, in order.
	Valid []*pb.Purchase
}

// MostPurchases bounds the valid purchases of a batch, at far less than the cost of reading it.
func MostPurchases(body []byte) int {
	return min(bytes.Count(body, []byte("{")), maxBatch)
}

// Purchases reads a batch.
func Purchases(body []byte) (Batch, *pb.Refusal) {
	var batch Batch
	refusal := read(body, func(r *reader) {
		r.object("the body", []string{"purchases"}, func(field string) {
			if r.expect(jx.Array, field, "a list") {
				batch = r.batch(MostPurchases(body))
			}
		})
		if batch.Refusals == nil {
			r.refuse("purchases is required")
		}
	})
	return batch, refusal
}

// batch reads a list that has at most so many valid purchases, which share one allocation.
func (r *reader) batch(most int) Batch {
	batch := Batch{Refusals: make([]*pb.Refusal, 0, most), Valid: make([]*pb.Purchase, 0, most)}
	slots := make([]pb.Purchase, most)
	r.check(r.json.Arr(func(*jx.Decoder) error {
		if len(batch.Refusals) == maxBatch {
			r.refuse("purchases may hold at most %d", maxBatch)
		}
		if r.broken != nil {
			r.skip(1)
			return r.syntax
		}
		purchase := &slots[len(batch.Valid)]
		r.purchase(purchase, batchItemFields, false)
		if r.broken == nil {
			batch.Valid = append(batch.Valid, purchase)
		} else {
			purchase.Reset()
		}
		batch.Refusals, r.broken = append(batch.Refusals, r.broken), nil
		return r.syntax
	}))
	return batch
}

func (r *reader) purchase(p *pb.Purchase, fields []string, byBuyer bool) {
	u := units{lineFields: lineFields}
	r.given("a purchase", fields, func(field string) {
		switch field {
		case "user_id":
			p.UserId = r.identifier(field, maxUserIDBytes)
		case "confirm":
			p.Confirm = r.boolean(field)
		case "reference":
			p.Reference = r.textOrInteger(field, maxReferenceBytes)
		case "payment_reference":
			p.PaymentReference = r.textOrInteger(field, maxReferenceBytes)
		case "idempotency_key":
			p.IdempotencyKey = r.identifier(field, maxKeyBytes)
		case "metadata":
			p.Metadata = r.metadata()
		case "early":
			p.Early = r.boolean(field)
		case "recovery":
			p.Recovery = r.boolean(field)
		case "wait":
			p.Wait = r.boolean(field)
		case "weight":
			p.Weight = r.weight()
		default:
			r.units(&u, field)
		}
	})
	r.sumLines(&u)
	p.Item, p.Quantity, p.Lines = u.item, cmp.Or(u.quantity, 1), u.lines
	if p.UserId == "" {
		r.refuse("user_id is required")
	}
	switch {
	case p.GetRecovery() && p.GetWait() && !byBuyer:
		r.refuse("recovery cannot go with wait: leave wait out for an entry that was served; one that still waited must join again after the recovery")
	case p.GetPaymentReference() == "" || byBuyer: // A buyer is told that the field is forbidden, and not how to use it.
	case p.GetWait():
		r.refuse("payment_reference cannot go with wait: an entry that waits has not been paid for")
	case !p.GetConfirm():
		r.refuse("payment_reference needs confirm: report the payment of a hold with POST /v1/payments")
	}
}

// UserID reads a JSON value that names a buyer.
func UserID(field string, value []byte) (id string, refusal *pb.Refusal) {
	refusal = read(value, func(r *reader) { id = r.identifier(field, maxUserIDBytes) })
	return id, refusal
}

// Weight reads a JSON value that is an entry's weight in a draw.
func Weight(value []byte) (weight int32, refusal *pb.Refusal) {
	refusal = read(value, func(r *reader) { weight = r.weight() })
	return weight, refusal
}

func (r *reader) weight() int32 {
	return int32(r.whole("weight", 1, domain.MaxWeight))
}

var (
	lineFields = []string{"item", "quantity"}
	// A step takes a reservation's lines as we gave them out, and ignores their prices.
	pricedLineFields = []string{"item", "quantity", "unit_price"}
)

// units is what a purchase, a change or a refund is of. What was left out is zero.
type units struct {
	item     string
	quantity int64
	lines    []*pb.Line
	// lineFields are those that each of the lines may have.
	lineFields []string
}

// units reads the field item, quantity or lines, or a line's unit_price.
func (r *reader) units(u *units, field string) {
	switch field {
	case "item":
		u.item = r.itemID(field)
	case "quantity":
		u.quantity = r.whole(field, 1, domain.MaxQuantity)
	case "lines":
		u.lines = r.lines(u.lineFields)
	case "unit_price":
		r.money(field, domain.MaxPrice)
	}
}

// sumLines sets the quantity of a cart, once all fields have been read.
func (r *reader) sumLines(u *units) {
	if u.lines != nil && (u.item != "" || u.quantity != 0) {
		r.refuse("lines takes the place of item and quantity: leave those out")
	}
	for i, line := range u.lines {
		if u.quantity += line.GetQuantity(); u.quantity > domain.MaxQuantity {
			r.refuse("lines[%d]: the quantities add up to more than %d", i, domain.MaxQuantity)
		}
	}
}

func (r *reader) lines(fields []string) []*pb.Line {
	const usualLines = 4
	lines := make([]*pb.Line, 0, usualLines)
	r.list("lines", 1, domain.MaxCartLines, func() {
		line := units{quantity: 1}
		r.given("a line", fields, func(field string) { r.units(&line, field) })
		if line.item == "" {
			r.refuse("item is required")
		}
		lines = append(lines, &pb.Line{Item: line.item, Quantity: line.quantity})
	})
	return lines
}

func (r *reader) itemID(field string) string {
	return r.identifier(field, domain.MaxItemIDBytes)
}
