package audit

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"flashsale/projections/internal/spill"
	pb "flashsale/proto/flashsale/v1"
)

// CompareStock holds the sale's stock, or nil for none, against the events so far, which must be just those up to
// that view's position. The check is CheckStockTable or CheckStockMemory.
func (a *Auditor) CompareStock(check string, view *pb.Stock) {
	s := a.sale
	var d differences
	switch {
	case s.purged:
		d.unless(view == nil, "the sale has been purged")
	case s.terms == nil:
		d.unless(view == nil || view.GetSale().GetTerms().GetMoreItems() > 0, "the log has no such sale")
	case view == nil:
		d.unless(false, "the view lacks it")
	default:
		compare(&d, "total", view.GetTotal(), s.whole.total)
		compare(&d, "held", view.GetHeld(), s.whole.held)
		compare(&d, "sold", view.GetSold(), s.whole.sold)
		compare(&d, "waiting", view.GetWaiting(), s.waiting)
		compare(&d, "draw_entries", view.GetDrawEntries(), s.drawEntries)
		d.ofSums(view, s)
		compare(&d, "created_at", formatMicros(view.GetSale().GetCreatedAtUs()), formatMicros(s.createdAt))
		d.unless(proto.Equal(knownFields(view.GetSale().GetTerms()), knownFields(s.terms)), "the terms are not the log's")
		compare(&d, "the number of segments", len(view.GetSegments()), len(s.whole.segments))
		for n, g := range s.whole.segments[:min(len(s.whole.segments), len(view.GetSegments()))] {
			shown := view.GetSegments()[n]
			compare(&d, fmt.Sprintf("[free held sold] of segment %d", n),
				[3]int64{shown.GetFree(), shown.GetHeld(), shown.GetSold()}, [3]int64{g.free, g.held, g.sold})
		}
		compare(&d, "the number of items", len(view.GetItems()), len(s.items))
		for n, item := range s.items[:min(len(s.items), len(view.GetItems()))] {
			shown := view.GetItems()[n]
			compare(&d, fmt.Sprintf("[total held sold] of item %q", item.item),
				[3]int64{shown.GetTotal(), shown.GetHeld(), shown.GetSold()}, [3]int64{item.total, item.held, item.sold})
			compare(&d, fmt.Sprintf("waiting of item %q", item.item), shown.GetWaiting(), s.listOf(n).waiting)
		}
	}
	if len(d) > 0 {
		s.find(check, "stock of "+s.id, "%s", d)
	}
}

// Note adds a finding that was made elsewhere.
func (a *Auditor) Note(check, subject, detail string) {
	a.sale.find(check, subject, "%s", detail)
}

// knownFields leaves out what a later release added, since the stored view does not keep that.
func knownFields(terms *pb.Terms) *pb.Terms {
	known := &pb.Terms{}
	proto.Merge(known, terms)
	known.ProtoReflect().SetUnknown(nil)
	for _, item := range known.GetItems() {
		item.ProtoReflect().SetUnknown(nil)
	}
	for _, limit := range known.GetLimits() {
		limit.ProtoReflect().SetUnknown(nil)
	}
	return known
}

type differences []string

func (d differences) String() string { return strings.Join(d, "; ") }

func (d *differences) unless(same bool, text string) {
	if !same {
		*d = append(*d, text)
	}
}

func compare[T comparable](d *differences, name string, shown, logged T) {
	d.unless(shown == logged, fmt.Sprintf("%s is %v, and the log says %v", name, shown, logged))
}

// Orders is a compact copy of one sale's rows of the order table.
type Orders struct {
	saleID string
	rows   *spill.Slice[orderRow]
	// money has that of the rows that have any, in their order.
	money         *spill.Slice[rowMoney]
	charges       *spill.Slice[chargeRow]
	awaitsRebuild bool
	// confirmations is nil unless that column has been read.
	confirmations *spill.Slice[confirmation]
	// unrestocked is nil for a table without that column. Its values have only that, and the id.
	unrestocked *spill.Slice[reservation]
	pages       *spill.Pages
	// strays has the first ids that are not of this sale, and the count of all.
	strays     []string
	strayCount int64
	// faults has the first that were found in reading the table.
	faults     []*pb.Finding
	faultCount int64
}

type orderRow struct {
	reservation
	hasMoney bool
}

type confirmation struct {
	id reservationID
	at int64
}

// NewOrders keeps its rows in pages.
func NewOrders(pages *spill.Pages, saleID string) *Orders {
	return &Orders{
		saleID: saleID, pages: pages,
		rows: spill.NewSlice[orderRow](pages), money: spill.NewSlice[rowMoney](pages), charges: spill.NewSlice[chargeRow](pages),
	}
}

// Confirmations says that the times at which holds and entries became orders are being read, and returns what takes a row's.
func (o *Orders) Confirmations() func(id string, micros int64) {
	o.confirmations = spill.NewSlice[confirmation](o.pages)
	return func(text string, micros int64) {
		if id, ok := parseID(o.saleID, text); ok {
			o.confirmations.Append(confirmation{id, micros})
		}
	}
}

// Unrestocked says that the table has the units that were refunded without restock, and returns what takes a row's, by item.
func (o *Orders) Unrestocked() func(id string, units map[string]int64) {
	o.unrestocked = spill.NewSlice[reservation](o.pages)
	return func(text string, units map[string]int64) {
		if id, ok := parseID(o.saleID, text); ok { // Add has the row of any other id as a stray.
			r := reservation{id: id}
			for item, quantity := range units {
				r.unrestocked += digestLine(item, quantity)
			}
			o.unrestocked.Append(r)
		}
	}
}

// Add takes a row.
func (o *Orders) Add(row *pb.Reservation) {
	id, ok := parseID(o.saleID, row.GetId())
	if !ok || row.GetSaleId() != o.saleID {
		if o.strayCount++; len(o.strays) < MaxFindings {
			o.strays = append(o.strays, row.GetId())
		}
		return
	}
	r := reservation{
		id: id, user: digest(row.GetUserId()), reference: digest(row.GetReference()), quantity: row.GetQuantity(),
		createdAt: row.GetCreatedAtUs(), expiresAt: row.GetExpiresAtUs(),
		lines: digestLines(row.GetLines()), metadata: digestMetadata(row.GetMetadata()), refunded: narrow(row.GetRefundedQuantity()),
	}
	if _, known := pb.Reservation_Status_name[int32(row.GetStatus())]; known {
		r.status = uint8(row.GetStatus())
	}
	r.prices, r.weight = digestPrices(row.GetLines()), narrowWeight(row.GetWeight())
	money := moneyOfRow(row)
	if money != noMoney {
		o.money.Append(money)
	}
	o.rows.Append(orderRow{r, money != noMoney})
}

// Fault takes something that is wrong with the table whatever the log says.
func (o *Orders) Fault(subject, detail string) {
	if o.faultCount++; len(o.faults) < MaxFindings {
		o.faults = append(o.faults, &pb.Finding{Subject: subject, Detail: detail})
	}
}

// CompareOrders holds the rows against the events so far, which must be just those up to the table's checkpoint.
func (a *Auditor) CompareOrders(table *Orders) {
	s := a.sale
	if s.purged {
		return // Its rows are removed in the background.
	}
	find := func(id, detail string) { s.find(CheckOrderTable, "order "+id, "%s", detail) }
	for _, id := range table.strays {
		find(id, "the row's id or sale_id is not of this sale")
	}
	s.dropped += table.strayCount - int64(len(table.strays))
	matches := s.newMatches(table)
	moneyRead := 0
	for _, row := range table.rows.All() {
		money := noMoney
		if row.hasMoney {
			money = table.money.Get(moneyRead)
			moneyRead++
		}
		logged, found := s.reservations.find(row.id)
		if !found {
			find(row.id.text(s.id), "the log has no such reservation")
			continue
		}
		m := matches.Get(logged.number)
		if m.seen {
			find(row.id.text(s.id), "the table has it twice")
		} else if d := s.compareOrder(table, row.reservation, money, m, &logged.reservation); len(d) > 0 {
			find(row.id.text(s.id), d.String())
		}
		m.seen = true
		matches.Set(logged.number, m)
	}
	for _, fault := range table.faults {
		s.find(CheckOrderTable, fault.GetSubject(), "%s", fault.GetDetail())
	}
	s.dropped += table.faultCount - int64(len(table.faults))
	for number, m := range matches.All() {
		if !m.seen {
			find(s.reservations.Get(number).id.text(s.id), "the table lacks it")
		}
	}
	if !table.awaitsRebuild {
		s.compareCharges(table)
	}
}

// compareOrder first takes from the log what the row cannot be expected to have.
func (s *sale) compareOrder(table *Orders, row reservation, money rowMoney, m match, logged *reservation) (d differences) {
	loggedMoney := s.moneyOf(logged)
	row.unlisted, row.subtotal, row.soldSubtotal = logged.unlisted, logged.subtotal, logged.soldSubtotal
	row.unrestocked, row.confirmedAt = m.unrestocked, m.confirmedAt
	if table.unrestocked == nil {
		row.unrestocked = logged.unrestocked
	}
	if table.confirmations == nil {
		row.confirmedAt = logged.confirmedAt
	}
	if table.awaitsRebuild {
		money.payment = loggedMoney.payment
	}
	if row != *logged {
		d.ofOrder(&row, logged)
	}
	if money != loggedMoney {
		d.ofMoney(money, loggedMoney)
	}
	return d
}

// match is what the table has for a reservation of the log.
type match struct {
	confirmedAt int64
	unrestocked uint32
	seen        bool
}

// newMatches is by the reservation's number, and has seen no row.
func (s *sale) newMatches(table *Orders) *spill.Slice[match] {
	matches := spill.NewSlice[match](table.pages)
	for range s.reservations.Len() {
		matches.Append(match{})
	}
	if table.unrestocked != nil {
		for _, row := range table.unrestocked.All() {
			if logged, found := s.reservations.find(row.id); found {
				matches.Set(logged.number, match{unrestocked: row.unrestocked})
			}
		}
	}
	if table.confirmations != nil {
		for _, row := range table.confirmations.All() {
			if logged, found := s.reservations.find(row.id); found {
				m := matches.Get(logged.number)
				m.confirmedAt = row.at
				matches.Set(logged.number, m)
			}
		}
	}
	return matches
}

func (d *differences) ofOrder(row, logged *reservation) {
	compare(d, "status", row.state(), logged.state())
	compare(d, "quantity", row.quantity, logged.quantity)
	compare(d, "refunded_quantity", row.refunded, logged.refunded)
	compare(d, "weight", row.weight, logged.weight)
	compare(d, "created_at", formatMicros(row.createdAt), formatMicros(logged.createdAt))
	compare(d, "expires_at", formatMicros(row.expiresAt), formatMicros(logged.expiresAt))
	d.unless(row.user == logged.user, "user_id is not the log's")
	d.unless(row.reference == logged.reference, "reference is not the log's")
	d.unless(row.lines == logged.lines, "lines are not the log's")
	d.unless(row.metadata == logged.metadata, "metadata is not the log's")
	d.unless(row.unrestocked == logged.unrestocked, "unrestocked is not the log's")
	d.unless(row.prices == logged.prices, "unit prices are not the log's")
	compare(d, "confirmed_at", formatMicros(row.confirmedAt), formatMicros(logged.confirmedAt))
}
