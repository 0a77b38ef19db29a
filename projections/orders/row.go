// Package orders folds the log into changes to the order table. It does no I/O.
package orders

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Key sorts the order table: by sale in order of creation, then by ordinal, then by segment. A sale's segments
// advance side by side, so this is roughly the order of purchase, and new rows land at the end of their sale.
// The log alone decides a key, so a rebuild changes none, unless the log has lost the creation of a purged sale.
type Key int64

const (
	segmentBits = 8
	saleShift   = 32 + segmentBits
	// MaxSaleNumber is the last number that fits in a Key. Sales are numbered from 1.
	MaxSaleNumber = math.MaxInt64 >> saleShift
)

// Range is the keys above After, up to and including Through.
type Range struct{ After, Through Key }

// Everything is the range of all keys.
var Everything = Range{0, math.MaxInt64}

// RangeOf is the range of one sale's keys.
func RangeOf(saleNumber int64) Range {
	first := Key(saleNumber << saleShift)
	return Range{first - 1, first + (1<<saleShift - 1)}
}

// Contains reports whether k is in the range.
func (r Range) Contains(k Key) bool { return k > r.After && k <= r.Through }

// SaleNumber is the number of the key's sale.
func (k Key) SaleNumber() int64 { return int64(k >> saleShift) }

// In is the same place in another sale.
func (k Key) In(saleNumber int64) Key { return Key(saleNumber<<saleShift) | k&(1<<saleShift-1) }

// Row is a reservation in compact form: its id is the sale's id, the key and the nonce. Times are in microseconds.
type Row struct {
	Key                  Key
	Nonce                int64
	UserID, Reference    string
	CreatedAt, ExpiresAt int64
	Quantity             int64
	Status               pb.Reservation_Status
	// Weight is 0 unless it entered a draw with one above 1.
	Weight int32
	// Details is nil for a plain purchase.
	Details *Details
}

// ID is the row's reservation id.
func (r *Row) ID(saleID string) string {
	return domain.ReservationID{Sale: saleID, Segment: uint8(r.Key), Ordinal: uint32(r.Key >> segmentBits), Nonce: uint64(r.Nonce)}.String()
}

// Reservation is the row as clients see it, but for what Details.Complete adds.
func (r *Row) Reservation(saleID string) *pb.Reservation {
	return &pb.Reservation{
		Id: r.ID(saleID), SaleId: saleID, UserId: r.UserID, Quantity: r.Quantity, Status: r.Status,
		Reference: r.Reference, CreatedAtUs: r.CreatedAt, ExpiresAtUs: r.ExpiresAt, Weight: r.Weight,
	}
}

// KeyOf is the key of a reservation, if its id is well formed.
func KeyOf(id string, saleNumber int64) (Key, bool) {
	key, _, ok := parseID(id, saleNumber)
	return key, ok
}

func parseID(text string, saleNumber int64) (key Key, nonce int64, ok bool) {
	id, ok := domain.ParseReservationID(text)
	if !ok {
		return 0, 0, false
	}
	return Key(saleNumber<<saleShift) | Key(id.Ordinal)<<segmentBits | Key(id.Segment), int64(id.Nonce), true
}

// Details is the part of a row that most purchases lack.
type Details struct {
	Lines Lines
	// Metadata is a JSON object, or empty.
	Metadata string
	// Currency and Subtotal are set in a sale with prices, and UnitPrices if that sale has items.
	Currency   string
	Subtotal   *int64
	UnitPrices Lines
	Payment    Payment
	// ConfirmedAt is that of an Update which has been merged into the row.
	ConfirmedAt int64
}

func detailsOf(order *domain.OrderChange, money *domain.Money, payment *Payment) *Details {
	if len(order.Lines) == 0 && len(order.Metadata) == 0 && money.Currency == "" && payment == nil {
		return nil
	}
	d := &Details{Lines: linesOf(order.Lines), Currency: money.Currency, Subtotal: money.Subtotal, UnitPrices: pricesOf(order.Lines)}
	if payment != nil {
		d.Payment = *payment
	}
	if len(order.Metadata) > 0 {
		text, _ := json.Marshal(order.Metadata) // Strings always encode.
		d.Metadata = string(text)
	}
	return d
}

// Complete adds the details, and what refunds in part have taken, to a reservation that has its other fields.
func (d *Details) Complete(r *pb.Reservation, refundedInPart int64) (err error) {
	r.RefundedQuantity = domain.RefundedQuantity(r.GetStatus(), r.GetQuantity(), refundedInPart)
	if r.Lines, err = d.Lines.parse(); err != nil {
		return fmt.Errorf("its lines: %w", err)
	}
	if d.Metadata != "" {
		if err := json.Unmarshal([]byte(d.Metadata), &r.Metadata); err != nil {
			return fmt.Errorf("its metadata: %w", err)
		}
	}
	p := &d.Payment
	r.PaymentReference, r.Amount, r.AmountRefunded, r.PaidAtUs = p.Reference, p.Amount, p.AmountRefunded, p.PaidAt
	if err := d.showPrices(r); err != nil {
		return fmt.Errorf("its unit prices: %w", err)
	}
	return nil
}

func (d *Details) showPrices(r *pb.Reservation) error {
	r.Currency, r.Subtotal = d.Currency, d.Subtotal
	if d.Subtotal != nil && d.Lines == "" && r.GetQuantity() > 0 {
		r.UnitPrice = new(*d.Subtotal / r.GetQuantity())
	}
	prices, err := d.UnitPrices.parse()
	for _, price := range prices {
		if i := slices.IndexFunc(r.GetLines(), func(line *pb.Line) bool { return line.GetItem() == price.GetItem() }); i >= 0 {
			r.Lines[i].UnitPrice = &price.Quantity
		}
	}
	return err
}

// Lines is a JSON object from item to quantity or price, in the order of the sale's items, or empty. It is a stored format.
type Lines string

func linesOf(lines []*pb.Line) Lines { return byItem(lines, (*pb.Line).GetQuantity) }

// pricesOf is empty in a sale without prices.
func pricesOf(lines []*pb.Line) Lines {
	if len(lines) == 0 || lines[0].UnitPrice == nil {
		return ""
	}
	return byItem(lines, (*pb.Line).GetUnitPrice)
}

func byItem(lines []*pb.Line, value func(*pb.Line) int64) Lines {
	if len(lines) == 0 {
		return ""
	}
	w := jx.GetWriter()
	defer jx.PutWriter(w)
	w.ObjStart()
	for i, line := range lines {
		if i > 0 {
			w.Comma()
		}
		w.StrEscape(line.GetItem()) // As encoding/json escapes it.
		w.RawStr(":")
		w.Int64(value(line))
	}
	w.ObjEnd()
	return Lines(w.Buf)
}

// parse reads member by member, since a map would lose the order.
func (l Lines) parse() (lines []*pb.Line, err error) {
	if l == "" {
		return nil, nil
	}
	decoder := json.NewDecoder(strings.NewReader(string(l)))
	if first, err := decoder.Token(); first != json.Delim('{') {
		return nil, errors.Join(errors.New("not a JSON object"), err)
	}
	for decoder.More() {
		item, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		line := &pb.Line{}
		line.Item, _ = item.(string)
		if err := decoder.Decode(&line.Quantity); err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	_, err = decoder.Token()
	return lines, err
}

// plus adds the units of an effect. Those of a sale without items are of the empty item.
func (l Lines) plus(effect *domain.Effect) Lines {
	sums, _ := l.parse() // The fold wrote it.
	added := effect.Lines
	if len(added) == 0 {
		added = []*pb.Line{{Quantity: effect.Units}}
	}
	for _, line := range added {
		place := slices.IndexFunc(sums, func(sum *pb.Line) bool { return sum.GetItem() == line.GetItem() })
		if place < 0 {
			place, sums = len(sums), append(sums, &pb.Line{Item: line.GetItem()})
		}
		sums[place].Quantity += line.GetQuantity()
	}
	return linesOf(sums)
}
