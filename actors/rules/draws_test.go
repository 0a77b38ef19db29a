package rules

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

var sizes = []string{"s", "m", "l", "xl"}

func newMarket(t *rapid.T, met map[string]bool) *market {
	m := &market{now: time.Unix(1e9, 0), sale: NewSale("s"), met: met}
	m.holdings, m.remaining, m.terms = map[string]counts{}, counts{}, &pb.Terms{
		Segments:     rapid.Int32Range(1, 4).Draw(t, "segments"),
		PerUserLimit: rapid.Int64Range(0, 5).Draw(t, "limit"),
		HoldSeconds:  10,
	}
	for _, id := range sizes[:rapid.IntRange(0, len(sizes)-1).Draw(t, "items")] {
		m.terms.Items = append(m.terms.Items, &pb.Item{Id: id})
	}
	for index, id := range m.ids() {
		m.remaining[id] = rapid.Int64Range(0, 12).Draw(t, "stock")
		if m.terms.Stock += m.remaining[id]; id != "" {
			m.terms.Items[index].Stock = m.remaining[id]
		}
	}
	m.terms.Limits = m.drawLimits(t)
	created, refusal := m.sale.DecideCreate(m.terms, noon)
	require.Nil(t, refusal)
	m.logSale(t, created)
	for number := range int(m.terms.GetSegments()) {
		m.segments = append(m.segments, NewSegment("s", number, created.GetTerms()))
	}
	return m
}

func (m *market) ids() []string {
	if count := len(m.terms.GetItems()); count > 0 {
		return sizes[:count]
	}
	return []string{""}
}

func (m *market) drawLimits(t *rapid.T) []*pb.Limit {
	if len(m.terms.GetItems()) == 0 {
		return nil
	}
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *pb.Limit {
		return &pb.Limit{Items: rapid.SliceOfN(rapid.SampledFrom(m.ids()), 1, 3).Draw(t, "group"), PerUser: rapid.Int64Range(1, 6).Draw(t, "most")}
	}), 0, 2).Draw(t, "limits")
}

// drawCart has its lines in any order, and with repeats.
func (m *market) drawCart(t *rapid.T) (item string, quantity int64, lines []*pb.Line) {
	if len(m.terms.GetItems()) == 0 || rapid.Bool().Draw(t, "single") {
		return rapid.SampledFrom(m.ids()).Draw(t, "item"), rapid.Int64Range(1, 4).Draw(t, "quantity"), nil
	}
	lines = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *pb.Line {
		return &pb.Line{Item: rapid.SampledFrom(m.ids()).Draw(t, "item"), Quantity: rapid.Int64Range(1, 2).Draw(t, "quantity")}
	}), 1, 3).Draw(t, "lines")
	return "", countsOf("", 0, lines).of(), lines
}

var (
	anyKey   = rapid.SampledFrom([]string{"", "a", "b", "c"})
	anyBuyer = rapid.Map(rapid.IntRange(0, 5), func(i int) string { return fmt.Sprint("buyer-", i) })
)

// command is a purchase, or else a step on an order.
type command struct {
	user     string
	purchase *pb.Purchase
	step     *pb.Step
	order    *order
	// wanted is set while its segment is short.
	wanted domain.Cart
}

func (m *market) drawCommand(t *rapid.T) *command {
	if len(m.orders) == 0 || rapid.Bool().Draw(t, "buys") {
		p := &pb.Purchase{UserId: anyBuyer.Draw(t, "buyer"), Confirm: rapid.Bool().Draw(t, "confirm"), IdempotencyKey: anyKey.Draw(t, "key")}
		p.Item, p.Quantity, p.Lines = m.drawCart(t)
		p.Metadata = rapid.SampledFrom([]map[string]string{nil, nil, {"cart": "7"}}).Draw(t, "metadata")
		return &command{user: p.GetUserId(), purchase: p}
	}
	o := m.orders[len(m.orders)-1-rapid.IntRange(0, len(m.orders)-1).Draw(t, "age")]
	step := &pb.Step{
		ReservationId: o.GetReservationId(),
		Action:        pb.Step_Action(rapid.IntRange(0, len(pb.Step_Action_name)-1).Draw(t, "action")),
		ExpiresAtUs:   m.now.Add(12 * time.Second).UnixMicro(),
	}
	switch step.GetAction() {
	case pb.Step_confirm:
		step.Retake = rapid.Bool().Draw(t, "retake")
	case pb.Step_change:
		step.Item, step.Quantity, step.Lines = m.drawCart(t)
	case pb.Step_refund:
		step.NoRestock, step.IdempotencyKey = rapid.Bool().Draw(t, "no restock"), anyKey.Draw(t, "key")
		if rapid.Bool().Draw(t, "part") {
			_, step.Quantity, step.Lines = m.drawCart(t)
		}
	}
	return &command{user: o.GetUserId(), step: step, order: o}
}
