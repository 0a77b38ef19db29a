package audit

import (
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"flashsale/events"
	"flashsale/projections/internal/spill"
	pb "flashsale/proto/flashsale/v1"
)

// Verifier is an audit of one sale that also remembers who was served.
type Verifier struct {
	sale *sale
	// served has the user ids, by entry.
	served map[entryKey]string
	// left has the entries that were cancelled while they waited, and undone those that were served and gave all back.
	left, undone map[entryKey]cancellation
	closings     closings
	bypasses     bypasses
	// promised is the last terms before the draw. The seed is checked against those alone, and the draw's own signature.
	promised  *pb.Terms
	signature []byte
}

// Verdict says whether a sale's waiting lists were served in turn. Its JSON is a published format.
type Verdict struct {
	SaleID string `json:"sale_id"`
	Events int64  `json:"events"`
	// Seed, in hex, and DrawnAt are nil until the sale is drawn.
	HasDraw bool       `json:"has_draw"`
	Seed    *string    `json:"seed"`
	DrawnAt *time.Time `json:"drawn_at"`
	// Commitment, in hex, is the one from before the draw. A draw by beacon has BeaconRound in its place and, once it is
	// drawn, BeaconSignature. A draw from before format 3 has neither.
	Commitment      *string `json:"commitment"`
	BeaconRound     *int64  `json:"beacon_round"`
	BeaconSignature *string `json:"beacon_signature"`
	// Entries counts all that have joined. DrawEntries is as on the draw route.
	Entries     int64 `json:"entries"`
	DrawEntries int64 `json:"draw_entries"`
	// Items has one, with the empty id, in a sale without any.
	Items []ItemVerdict `json:"items"`
	// LeftAfterDraw has the entries that were cancelled once the seed could be known, and CancelledWins those whose hold
	// was cancelled or whose order was refunded. Each lets the entries behind it move up. Both are by rank.
	LeftAfterDraw []Cancelled `json:"left_after_draw"`
	CancelledWins []Cancelled `json:"cancelled_wins"`
	// InTurn needs an audit without any finding, since a log that is at fault elsewhere proves nothing.
	InTurn   bool      `json:"in_turn"`
	Findings []Finding `json:"findings"`
}

// Finding is a pb.Finding in a Verdict.
type Finding struct {
	Check   string `json:"check"`
	Subject string `json:"subject"`
	Detail  string `json:"detail"`
}

// ItemVerdict is one item's waiting list. Served is by rank.
type ItemVerdict struct {
	Item    string `json:"item"`
	Entries int64  `json:"entries"`
	Waiting int64  `json:"waiting"`
	// ThrownOut counts the entries that left at an end of the sale or the item which was then taken back.
	ThrownOut int64 `json:"thrown_out"`
	Bypassed
	Served []Served `json:"served"`
}

// Served is an entry that got its units.
type Served struct {
	// Place counts from 1, among all the entries that the item has had.
	Place         int64     `json:"place"`
	UserID        string    `json:"user_id"`
	ReservationID string    `json:"reservation_id"`
	Quantity      int64     `json:"quantity"`
	Draw          bool      `json:"draw"`
	ServedAt      time.Time `json:"served_at"`
}

// NewVerifier has seen nothing of a sale.
func NewVerifier(saleID string) *Verifier {
	return &Verifier{
		sale: newSale(saleID, spill.InMemory()), served: map[entryKey]string{}, left: map[entryKey]cancellation{}, undone: map[entryKey]cancellation{},
		closings: closings{ended: map[int]closing{}, thrownOut: map[int]int64{}}, bypasses: newBypasses(),
	}
}

// NewProofVerifier is NewVerifier for the events of a proof, which have no idempotency keys and say nothing of payments.
func NewProofVerifier(saleID string) *Verifier {
	v := NewVerifier(saleID)
	v.sale.redacted = true
	return v
}

// Apply takes the log's next event, and skips it if it is of another sale.
func (v *Verifier) Apply(e events.Recorded) {
	if e.Stream.Kind == events.KindFormat || e.Stream.Sale != v.sale.id {
		return
	}
	undrawn := v.sale.seed == nil
	if v.sale.apply(&e); v.sale.seed == nil {
		v.promised = v.sale.terms
	} else if undrawn {
		v.signature = v.sale.terms.GetBeaconSignature()
	}
	if p, _ := e.Payload.(*pb.StockReserved); p.GetSource() == pb.Source_line {
		id, _ := parseID(v.sale.id, p.GetReservationId())
		v.served[id.key()] = p.GetUserId()
	}
	v.noteCancellation(&e)
	v.closings.note(v.sale, &e)
	v.bypasses.note(v.sale, &e)
}

// Verdict sums up the events so far.
func (v *Verifier) Verdict() (Verdict, error) {
	s := v.sale
	switch {
	case s.purged:
		return Verdict{}, fmt.Errorf("verify %s: %w", s.id, events.ErrPurged)
	case s.terms == nil:
		return Verdict{}, fmt.Errorf("the events do not have the creation of sale %s", s.id)
	case !s.terms.GetHasLine() && len(s.findings) == 0:
		return Verdict{}, fmt.Errorf("sale %s has had neither a draw nor a waiting list", s.id)
	}
	verdict := Verdict{
		SaleID: s.id, Events: s.events, HasDraw: s.terms.GetHasDraw(), Entries: int64(s.waiters.Len()), DrawEntries: s.drawEntries,
		LeftAfterDraw: []Cancelled{}, CancelledWins: []Cancelled{}, InTurn: len(s.findings) == 0, Findings: []Finding{},
	}
	v.listEntries(&verdict)
	if s.seed != nil {
		verdict.Seed, verdict.DrawnAt = new(hex.EncodeToString(s.seed)), new(s.drawnAt)
	}
	if verdict.Commitment = hexOrNil(v.promised.GetCommitment()); v.promised.GetDrawBeacon() {
		verdict.BeaconRound, verdict.BeaconSignature = new(v.promised.GetBeaconRound()), hexOrNil(v.signature)
	}
	for _, f := range s.report().GetFindings() {
		verdict.Findings = append(verdict.Findings, Finding{f.GetCheck(), f.GetSubject(), f.GetDetail()})
	}
	return verdict, nil
}

func hexOrNil(bytes []byte) *string {
	if len(bytes) == 0 {
		return nil
	}
	return new(hex.EncodeToString(bytes))
}

// listEntries gives each entry its place, and lists those that were served or cancelled.
func (v *Verifier) listEntries(verdict *Verdict) {
	s := v.sale
	items := make([]ItemVerdict, max(1, len(s.items)))
	for i := range items {
		items[i] = ItemVerdict{
			Item: s.accountOf(i).item, Waiting: s.listOf(i).waiting, ThrownOut: v.closings.thrownOut[i], Bypassed: v.bypasses.of(i), Served: []Served{},
		}
	}
	order := make([]*waiter, s.waiters.Len())
	for i := range order {
		order[i] = new(s.waiters.Get(i))
	}
	slices.SortFunc(order, func(a, b *waiter) int { return a.compare(&b.rank) })
	for _, w := range order {
		item, key := &items[w.item], entryKey{int(w.segment), int64(w.ordinal)}
		if item.Entries++; w.servedAt != 0 {
			item.Served = append(item.Served, Served{
				Place: item.Entries, UserID: v.served[key], ReservationID: s.idAt(&w.rank),
				Quantity: w.quantity, Draw: !w.later, ServedAt: time.UnixMicro(w.servedAt).UTC(),
			})
		}
		if c, found := v.left[key]; found && v.seedCouldBeKnown(c) {
			verdict.LeftAfterDraw = append(verdict.LeftAfterDraw, c.of(w, item))
		}
		if c, found := v.undone[key]; found {
			verdict.CancelledWins = append(verdict.CancelledWins, c.of(w, item))
		}
	}
	verdict.Items = items
}
