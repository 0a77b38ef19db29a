package projections

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/actors/rules"
	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// sizes are awkward ids, and not in the order of the alphabet.
var sizes = []string{"US 9.5", "US 10", `"<é>\u0000`, "7"}

// openItems raises the log's format, and creates a sale of sizes with some trade.
func (s *shop) openItems(sale string, commands int) *rules.Sale {
	require.NoError(s.t, events.RaiseFormat(s.t.Context(), s.store))
	terms := &pb.Terms{
		Name: "nul\x00", Segments: 3, HoldSeconds: 60, MaxHoldSeconds: 600,
		Limits: []*pb.Limit{{Items: sizes[:2], PerUser: 10_000}},
	}
	for n, size := range sizes {
		item := &pb.Item{Id: size, Stock: int64(100_000 + n), Name: "size\x00", Metadata: map[string]string{"sku": size}}
		terms.Items, terms.Stock = append(terms.Items, item), terms.Stock+item.Stock
	}
	owner := rules.NewSale(sale)
	created, refusal := owner.DecideCreate(terms, s.now)
	require.Nil(s.t, refusal)
	s.recordOfSale(sale, owner, created)
	for n := range int(terms.Segments) {
		s.sales[sale] = append(s.sales[sale], rules.NewSegment(sale, n, created.GetTerms()))
	}
	s.tradeCarts(sale, sizes, commands)
	return owner
}

func (s *shop) recordOfSale(sale string, owner *rules.Sale, payload events.Payload) {
	e := events.New(payload, s.now)
	require.NoError(s.t, owner.Evolve(e))
	s.append(events.SaleStream(sale), e)
}

// cart has up to three lines, or none if there are no items.
func (s *shop) cart(items []string, most int64) (quantity int64, lines []*pb.Line) {
	if len(items) == 0 {
		return 1 + s.random.Int64N(most), nil
	}
	for range 1 + s.random.IntN(3) {
		line := &pb.Line{Item: items[s.random.IntN(len(items))], Quantity: 1 + s.random.Int64N(most)}
		quantity, lines = quantity+line.Quantity, append(lines, line)
	}
	return quantity, lines
}

// tradeCarts is trade with all that format 2 adds, in a sale of these items or of none.
func (s *shop) tradeCarts(sale string, items []string, commands int) {
	metadata := []map[string]string{nil, nil, {"channel": "app"}, {"nul\x00": "\x00", "not nul": `\u0000`, "": "注文'"}}
	actions := []pb.Step_Action{
		pb.Step_confirm, pb.Step_confirm, pb.Step_change, pb.Step_change, pb.Step_refund, pb.Step_refund, pb.Step_refund,
		pb.Step_cancel, pb.Step_refunded,
	}
	ids := slices.DeleteFunc(slices.Clone(s.ids), func(id string) bool { return s.told[id].GetSaleId() != sale })
	for range commands {
		s.now = s.now.Add(time.Duration(s.random.IntN(2000)) * time.Millisecond)
		if len(ids) == 0 || s.random.IntN(5) == 0 {
			p := &pb.Purchase{
				UserId: fmt.Sprint("buyer", s.random.IntN(20)), Confirm: s.random.IntN(3) == 0, Metadata: metadata[s.random.IntN(len(metadata))],
			}
			p.Quantity, p.Lines = s.cart(items, 5)
			ids = append(ids, s.buy(sale, p))
			require.NotContains(s.t, ids, "")
			continue
		}
		recent := ids[max(0, len(ids)-20):]
		step := &pb.Step{ReservationId: recent[s.random.IntN(len(recent))], Action: actions[s.random.IntN(len(actions))]}
		switch step.Action {
		case pb.Step_confirm:
			step.Retake, step.Reference = true, fmt.Sprint("payment", s.random.IntN(3))
		case pb.Step_change:
			step.Quantity, step.Lines = s.cart(items, 5)
		case pb.Step_refund:
			step.NoRestock, step.IdempotencyKey = s.random.IntN(2) == 0, fmt.Sprint(s.random.Uint64())
			if s.random.IntN(4) > 0 {
				step.Quantity = 1
				if lines := s.told[step.ReservationId].GetLines(); len(lines) > 0 {
					step.Lines = []*pb.Line{{Item: lines[s.random.IntN(len(lines))].GetItem(), Quantity: 1}}
				}
			}
		}
		s.step(step)
	}
	s.flush()
}
