package export

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/go-faster/jx"

	"flashsale/internal/domain"
)

// Line is units of one item.
type Line struct {
	Item     string
	Quantity int64
	// UnitPrice is in the currency's smallest unit, and 0 without one.
	UnitPrice int64
}

// ItemChange is what an event adds to one item's total, held and sold, and to the price of what buyers keep of it.
type ItemChange struct {
	Item                     string
	Total, Held, Sold, Goods int64
}

// ItemChanges is the column of that name. It is valid until the next Parse.
func (r *Row) ItemChanges() []ItemChange { return r.itemChanges }

// Lines is the value of a column of lines, or the opening stock for Items. It is nil for null.
func (r *Row) Lines(c Column) (lines []Line, err error) {
	if !r.Has(c) {
		return nil, nil
	}
	r.decoder.ResetBytes(r.cells[c].text)
	err = r.decoder.Arr(func(d *jx.Decoder) error {
		lines = append(lines, Line{})
		return d.ObjBytes(lines[len(lines)-1].readField)
	})
	if err != nil {
		return nil, fmt.Errorf("read an event: %s: %w", columns[c].name, err)
	}
	return lines, nil
}

func (l *Line) readField(d *jx.Decoder, name []byte) (err error) {
	switch string(name) {
	case "item", "id":
		l.Item, err = d.Str()
	case "quantity", "stock":
		l.Quantity, err = d.Int64()
	case "unit_price":
		l.UnitPrice, err = d.Int64()
	default:
		err = d.Skip()
	}
	return err
}

// perUnit is what an event adds to total, held and sold for each of its units.
type perUnit struct{ total, held, sold int64 }

func (r *Row) perUnit() (each perUnit, known bool) {
	switch string(r.cells[Type].text) {
	case "SaleCreated", "ItemsListed", "StockAdjusted":
		each.total = +1
	case "StockReserved":
		if r.Bool(Confirmed) {
			each.sold = +1
		} else {
			each.held = +1
		}
	case "ReservationConfirmed":
		each.held, each.sold = -1, +1
	case "ReservationReleased":
		if string(r.cells[Reason].text) == "refunded" {
			each.sold = -1
		} else {
			each.held = -1
		}
	case "ReservationChanged":
		each.held = +1
	case "UnitsRefunded":
		if r.Bool(Restock) {
			each.sold = -1
		}
	case "ReservationRetaken":
		each.sold = +1
	case "ReservationExtended", "RetakeRuledOut", "ChargeRecorded", "SaleTermsChanged", "TermsAdopted", "LogFormatRaised", "StreamFenced",
		"ItemsChanged", "StockGranted", "StockReceived", "StockReturned", "StockReclaimed",
		"LineJoined", "LineLeft", "SaleDrawn", "LineStockGranted", "LineStockReceived", "RefusalsCounted", "SalePurged":
	default:
		return each, false
	}
	return each, true
}

// deriveChanges says what the event does to the totals of the sale and of its items. They stay null for an unknown type.
func (r *Row) deriveChanges() error {
	r.itemChanges = r.itemChanges[:0]
	each, known := r.perUnit()
	if !known {
		return nil
	}
	var units int64
	var lines []Line
	var goods int64
	if r.Has(Subtotal) {
		goods = r.goodsSign()
	}
	if each != (perUnit{}) || goods != 0 {
		var err error
		if units, lines, err = r.units(); err != nil {
			return err
		}
	}
	r.setInt(TotalChange, units*each.total)
	r.setInt(HeldChange, units*each.held)
	r.setInt(SoldChange, units*each.sold)
	for _, l := range lines {
		r.itemChanges = append(r.itemChanges, ItemChange{
			l.Item, l.Quantity * each.total, l.Quantity * each.held, l.Quantity * each.sold, l.Quantity * l.UnitPrice * goods,
		})
	}
	if len(lines) > 0 {
		r.cells[ItemChanges] = cell{present: true, text: r.appendItemChanges(r.cells[ItemChanges].text)}
	}
	return nil
}

// units is what an event is about, in all and item by item. For a change, that is the difference.
func (r *Row) units() (int64, []Line, error) {
	switch {
	case r.Has(MoreItems):
		lines, err := r.Lines(Items)
		var units int64
		for _, l := range lines {
			units += l.Quantity
		}
		return units, lines, err
	case r.Has(Stock):
		lines, err := r.Lines(Items)
		return r.Int(Stock), lines, err
	case r.Has(Item):
		return r.Int(Delta), []Line{{Item: r.Text(Item), Quantity: r.Int(Delta)}}, nil
	case r.Has(Delta):
		lines, err := r.Lines(Lines)
		return r.Int(Delta), lines, err
	}
	lines, err := r.Lines(Lines)
	if err != nil {
		return 0, nil, err
	}
	previous, err := r.Lines(PreviousLines)
	for _, was := range previous {
		if i := slices.IndexFunc(lines, func(l Line) bool { return l.Item == was.Item }); i >= 0 {
			lines[i].Quantity -= was.Quantity
		} else {
			lines = append(lines, Line{Item: was.Item, Quantity: -was.Quantity})
		}
	}
	return r.Int(Quantity) - r.Int(PreviousQuantity), slices.DeleteFunc(lines, func(l Line) bool { return l.Quantity == 0 }), err
}

func (r *Row) appendItemChanges(buffer []byte) []byte {
	w := jx.Writer{Buf: buffer}
	w.ArrStart()
	for i, change := range r.itemChanges {
		if i > 0 {
			w.Comma()
		}
		w.RawStr(`{"item":`)
		w.Str(change.Item)
		w.RawStr(`,"total_change":`)
		w.Int64(change.Total)
		w.RawStr(`,"held_change":`)
		w.Int64(change.Held)
		w.RawStr(`,"sold_change":`)
		w.Int64(change.Sold)
		if r.Has(Subtotal) {
			w.RawStr(`,"goods_change":`)
			w.Str(domain.FormatMoney(strconv.FormatInt(change.Goods, 10), r.Text(Currency))) // As a number, most readers would take it through a float.
		}
		w.ObjEnd()
	}
	w.ArrEnd()
	return w.Buf
}
