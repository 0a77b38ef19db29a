package audit_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/projections/audit"
	"flashsale/projections/internal/spill"
	pb "flashsale/proto/flashsale/v1"
)

// drop has the sizes S and M, of which a buyer may have 2 together, and caps, C. Segment 0 starts with 2, 1 and 5.
func drop(version int64, edits ...func(*pb.Terms)) *pb.Terms {
	terms := &pb.Terms{
		Version: version, Stock: 14, Segments: 2, PerUserLimit: 4, HoldSeconds: 60,
		Items:  []*pb.Item{{Id: "S", Stock: 3}, {Id: "M", Stock: 1}, {Id: "C", Stock: 10}},
		Limits: []*pb.Limit{{Items: []string{"S", "M"}, PerUser: 2}},
	}
	for _, edit := range edits {
		edit(terms)
	}
	return terms
}

// lines reads a cart with a letter for each unit, such as "SCC".
func lines(cart string) (lines []*pb.Line) {
	for cart != "" {
		rest := strings.TrimLeft(cart, cart[:1])
		lines, cart = append(lines, &pb.Line{Item: cart[:1], Quantity: units(cart) - units(rest)}), rest
	}
	return lines
}

func units(cart string) int64 { return int64(len(cart)) }

var buyers = []string{"ada", "bob", "ada"}

// The steps below are in segment 0, and by the buyer of that ordinal.
func (s *script) buy(n int, cart string, edits ...func(*pb.StockReserved)) *script {
	p := &pb.StockReserved{
		ReservationId: id(0, n), UserId: buyers[n], Quantity: units(cart), Lines: lines(cart), ExpiresAt: timestamppb.New(s.now.Add(time.Minute)),
	}
	for _, edit := range edits {
		edit(p)
	}
	s.log(0, p)
	return s
}

func (s *script) pay(cart string) *script {
	s.log(0, &pb.ReservationConfirmed{ReservationId: id(0, 0), UserId: "ada", Quantity: units(cart), Lines: lines(cart)})
	return s
}

func (s *script) end(cart string, reason pb.ReservationReleased_Reason) *script {
	s.log(0, &pb.ReservationReleased{ReservationId: id(0, 0), UserId: "ada", Quantity: units(cart), Lines: lines(cart), Reason: reason})
	return s
}

func (s *script) lapse(cart string) *script {
	return s.buy(0, cart).wait(time.Minute).end(cart, expired)
}

func (s *script) change(from, to string) *script {
	s.log(0, &pb.ReservationChanged{
		ReservationId: id(0, 0), UserId: "ada", Quantity: units(to), Lines: lines(to), PreviousQuantity: units(from), PreviousLines: lines(from),
	})
	return s
}

func (s *script) refund(cart, kept string, total int64, key string, restock bool) *script {
	s.log(0, &pb.UnitsRefunded{
		ReservationId: id(0, 0), UserId: "ada", Quantity: units(cart), Lines: lines(cart), KeptQuantity: units(kept), KeptLines: lines(kept),
		RefundedTotal: total, IdempotencyKey: key, Restock: restock,
	})
	return s
}

func (s *script) retake(cart string) *script {
	s.log(0, &pb.ReservationRetaken{ReservationId: id(0, 0), UserId: "ada", Quantity: units(cart), Lines: lines(cart), Reference: "late"})
	return s
}

func (s *script) ruleOut() *script {
	s.log(0, &pb.RetakeRuledOut{ReservationId: id(0, 0), UserId: "ada", Quantity: 1, Reason: pb.RetakeRuledOut_refunded})
	return s
}

func (s *script) issue(edit func(*pb.Terms)) *script {
	s.log(pool, &pb.SaleTermsChanged{Terms: drop(2, edit)})
	return s
}

func (s *script) adopt(edit func(*pb.Terms)) *script {
	s.issue(edit).log(0, &pb.TermsAdopted{Terms: drop(2, edit)})
	return s
}

// giveBack has segment 1 return its first units.
func (s *script) giveBack(cart, totals string) *script {
	s.log(1, &pb.StockReturned{Quantity: units(cart), ReturnedTotal: units(cart), Lines: lines(cart), Totals: lines(totals)})
	return s
}

func (s *script) reclaim(cart string) *script {
	s.log(pool, &pb.StockReclaimed{Segment: 1, Quantity: units(cart), ReclaimedTotal: units(cart), Lines: lines(cart), Totals: lines(cart)})
	return s
}

func (s *script) grant(cart string) *script {
	s.log(pool, &pb.StockGranted{Quantity: units(cart), GrantedTotal: units(cart), Lines: lines(cart), Totals: lines(cart)})
	return s
}

func (s *script) receive(cart string, total int64) *script {
	s.log(0, &pb.StockReceived{Quantity: units(cart), ReceivedTotal: total, Lines: lines(cart), Totals: lines(cart)})
	return s
}

func pause(t *pb.Terms)         { t.Paused = true }
func lowerLimits(t *pb.Terms)   { t.PerUserLimit, t.Limits[0].PerUser = 1, 1 }
func early(p *pb.StockReserved) { p.Early = true }

// tier gives caps a limit of 1, and a window of their own: the second minute after noon.
func tier(t *pb.Terms) {
	caps := t.GetItems()[2]
	caps.PerUserLimit, caps.StartsAt, caps.EndsAt = new(int64(1)), timestamppb.New(noon.Add(time.Minute)), timestamppb.New(noon.Add(2*time.Minute))
}

// earlyAccess lasts from a second after noon, for an hour.
func earlyAccess(t *pb.Terms) {
	t.EarlyStartsAt, t.StartsAt = timestamppb.New(noon.Add(time.Second)), timestamppb.New(noon.Add(time.Hour))
}

func TestLawfulStepsWithItemsPass(t *testing.T) {
	for name, c := range map[string]struct {
		held, sold int64
		steps      func(*script)
	}{
		"a grant taken in item by item": {3, 0, func(s *script) {
			s.giveBack("SC", "SC").reclaim("SC").grant("SC").receive("C", 1).receive("S", 2).buy(0, "SS").buy(1, "S")
		}},
		"a swap frees its item":        {2, 0, func(s *script) { s.buy(0, "M").change("M", "S").buy(1, "M") }},
		"a swap above a lowered limit": {2, 0, func(s *script) { s.buy(0, "SSC").adopt(lowerLimits).change("SSC", "SMC").change("SMC", "SM") }},
		"a limit not yet adopted":      {2, 0, func(s *script) { s.issue(lowerLimits).buy(0, "SM") }},
		"a raised limit":               {5, 0, func(s *script) { s.adopt(func(t *pb.Terms) { t.PerUserLimit = 5 }).buy(0, "CCCCC") }},
		"giving back while paused":     {1, 0, func(s *script) { s.buy(0, "SC").adopt(pause).change("SC", "S") }},
		"a retake while paused":        {0, 2, func(s *script) { s.lapse("SC").adopt(pause).retake("SC") }},
		"refunds to the last unit":     {0, 0, func(s *script) { s.buy(0, "SC").pay("SC").refund("C", "S", 1, "k", true).end("S", refunded) }},
		"no restock frees the limit":   {1, 2, func(s *script) { s.buy(0, "SS").pay("SS").refund("SS", "", 2, "", false).buy(2, "M") }},
		"early access, and then more":  {2, 0, func(s *script) { s.adopt(earlyAccess).wait(time.Second).buy(0, "S", early).change("S", "SS") }},
		"the longest hold":             {1, 0, func(s *script) { s.buy(0, "S").extend(2 * time.Minute) }},
		"a longer one, if terms say so": {1, 0, func(s *script) {
			s.buy(0, "S").adopt(func(t *pb.Terms) { t.MaxHoldSeconds = 600 }).extend(9 * time.Minute)
		}},
		"expiry held back for longer": {1, 0, func(s *script) {
			s.buy(0, "S").wait(time.Minute).log(0, &pb.ReservationExtended{
				ReservationId: id(0, 0), UserId: "ada", Quantity: 1, Source: pb.Source_timer, ExpiresAt: timestamppb.New(noon.Add(time.Hour)),
			})
		}},
		"an item within its own terms":       {3, 0, func(s *script) { s.adopt(tier).buy(0, "S").wait(time.Minute).buy(1, "MC") }},
		"own terms not yet adopted":          {2, 0, func(s *script) { s.issue(tier).buy(0, "CC") }},
		"keeping an item outside its window": {3, 0, func(s *script) { s.buy(0, "CC").adopt(tier).change("CC", "SCC") }},
		"a retake after an item's end":       {0, 1, func(s *script) { s.lapse("C").adopt(tier).wait(time.Hour).retake("C") }},
		"an adjustment in two events": {0, 0, func(s *script) {
			s.log(pool, beginAdjustment())
			s.log(pool, &pb.StockAdjusted{Item: "C", Delta: 2, Total: 18})
		}},
		"an added item": {1, 0, func(s *script) {
			s.adopt(func(t *pb.Terms) { t.Items = append(t.Items, &pb.Item{Id: "L"}) }).log(pool, &pb.StockAdjusted{Item: "L", Delta: 1, Total: 15})
			s.grant("L").receive("L", 1).buy(0, "L")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scriptOf(drop(1))
			c.steps(s)
			require.Empty(t, s.Findings())
			require.Equal(t, []int64{c.held, c.sold}, []int64{s.Report().GetHeld(), s.Report().GetSold()})
		})
	}
}

// beginAdjustment adds an S and an M, and commits the sale to two caps.
func beginAdjustment() *pb.StockAdjusted {
	return &pb.StockAdjusted{Lines: lines("SM"), Delta: 2, Total: 16, LinesLeft: new(int64(1)), PendingDeltas: []int64{0, 0, 2}}
}

type fault struct {
	detail string
	steps  func(*script)
}

var faultsWithItems = map[string]map[string]fault{
	audit.CheckOversell: {
		"by a purchase":   {`item "M"`, func(s *script) { s.buy(0, "M").buy(1, "M") }},
		"by a change":     {`item "M"`, func(s *script) { s.buy(1, "M").buy(0, "S").change("S", "M") }},
		"by a retake":     {`item "M"`, func(s *script) { s.lapse("M").buy(1, "M").retake("M") }},
		"by a withdrawal": {`item "M"`, func(s *script) { s.buy(0, "M").log(pool, &pb.StockAdjusted{Item: "M", Delta: -1, Total: 13}) }},
		"of a unit that was not restocked": {`item "M"`, func(s *script) {
			s.buy(0, "M").pay("M").refund("M", "", 1, "", false).buy(1, "M")
		}},
	},
	audit.CheckConservation: {
		"another segment's unit":  {`item "S": it leaves the segment`, func(s *script) { s.buy(0, "SS").buy(1, "S") }},
		"a grant of another item": {`item "S": it leaves the pool`, func(s *script) { s.giveBack("C", "C").reclaim("C").grant("S") }},
		"a change to nothing":     {"with 0 units", func(s *script) { s.buy(0, "S").change("S", "") }},
		"a refund of nothing":     {"refunds 0", func(s *script) { s.buy(0, "S").pay("S").refund("", "S", 0, "k", true) }},
		"a wrong refunded total": {"add up to 2", func(s *script) {
			s.buy(0, "CCC").pay("CCC").refund("C", "CC", 1, "k", true).refund("C", "C", 1, "l", true)
		}},
	},
	audit.CheckMoves: {
		"a wrong total":          {`item "C": it moves 1`, func(s *script) { s.giveBack("C", "CC") }},
		"another item's total":   {"its totals", func(s *script) { s.giveBack("C", "S") }},
		"another item reclaimed": {`item "S": the pool has reclaimed`, func(s *script) { s.giveBack("C", "C").reclaim("S") }},
		"another item received":  {`item "S": the segment has`, func(s *script) { s.giveBack("C", "C").reclaim("C").grant("C").receive("S", 1) }},
	},
	audit.CheckLimit: {
		"over two purchases":   {"limits[0]", func(s *script) { s.buy(0, "SS").buy(2, "M") }},
		"after a mixed cart":   {"limits[0]", func(s *script) { s.buy(0, "SMC").buy(2, "S") }},
		"an item's own":        {`item "C", whose limit is 1`, func(s *script) { s.adopt(tier).wait(time.Minute).buy(0, "C").buy(2, "SC") }},
		"over all items":       {"the limit is 4", func(s *script) { s.buy(0, "SS").buy(2, "CCC") }},
		"by a change":          {"limits[0]", func(s *script) { s.buy(0, "SSC").change("SSC", "SSM") }},
		"by a retake":          {"limits[0]", func(s *script) { s.lapse("M").buy(2, "SS").retake("M") }},
		"once it was lowered":  {"limits[0]", func(s *script) { s.buy(0, "S").adopt(lowerLimits).buy(2, "M") }},
		"by a segment's terms": {"limits[0]", func(s *script) { s.issue(lowerLimits).log(0, &pb.TermsAdopted{Terms: drop(2)}); s.buy(0, "SS") }},
	},
	audit.CheckCart: {
		"an unknown item":      {`no item "X"`, func(s *script) { s.buy(0, "X") }},
		"lines out of order":   {"order", func(s *script) { s.buy(0, "CS") }},
		"no lines":             {"add up to 0", func(s *script) { s.ada() }},
		"a line too large":     {"in a quantity of 1", func(s *script) { s.buy(0, "CC", func(p *pb.StockReserved) { p.Quantity = 1 }) }},
		"a restock of no item": {"no item", func(s *script) { s.log(pool, &pb.StockAdjusted{Delta: 1, Total: 15}) }},
		"an adjustment's sum":  {"add up to 2", func(s *script) { s.log(pool, &pb.StockAdjusted{Lines: lines("SM"), Delta: 3, Total: 17}) }},
		"half an adjustment":   {"still lacks 1", func(s *script) { s.log(pool, beginAdjustment()); s.issue(lowerLimits) }},
		"another adjustment's end": {"left pending", func(s *script) {
			s.log(pool, beginAdjustment())
			s.log(pool, &pb.StockAdjusted{Item: "C", Delta: 1, Total: 17})
		}},
		"another cart paid":    {"not those of", func(s *script) { s.buy(0, "SC").pay("MC") }},
		"another cart freed":   {"not those of", func(s *script) { s.buy(0, "SCC").end("SSC", cancelled) }},
		"another cart changed": {"not those of", func(s *script) { s.buy(0, "S").change("S", "M").change("S", "C") }},
		"another cart retaken": {"not those of", func(s *script) { s.lapse("S").retake("M") }},
		"another item kept":    {"not those of", func(s *script) { s.buy(0, "SC").pay("SC").refund("C", "C", 1, "k", true) }},
	},
	audit.CheckOnce: {
		"a part without a key": {"without", func(s *script) { s.buy(0, "CC").pay("CC").refund("C", "C", 1, "", true) }},
		"a refund's key twice": {"earlier refund", func(s *script) {
			s.buy(0, "CC").pay("CC").refund("C", "C", 1, "k", true).refund("C", "", 2, "k", true)
		}},
	},
	audit.CheckRelease: {
		"a second refund": {"already refunded", func(s *script) { s.buy(0, "S").pay("S").end("S", refunded).refund("S", "", 2, "", true) }},
	},
	audit.CheckSteps: {
		"half a cart freed":       {"quantity", func(s *script) { s.buy(0, "SC").end("S", cancelled) }},
		"a refund of too much":    {"quantity", func(s *script) { s.buy(0, "C").pay("C").refund("CC", "", 2, "", true) }},
		"a part of a hold":        {"was held", func(s *script) { s.buy(0, "CC").refund("C", "C", 1, "k", true) }},
		"a change of a sale":      {"was confirmed", func(s *script) { s.buy(0, "S").pay("S").change("S", "M") }},
		"a late change":           {"runs until", func(s *script) { s.buy(0, "S").wait(time.Minute).change("S", "M") }},
		"a cancelled one retaken": {"was cancelled", func(s *script) { s.buy(0, "S").end("S", cancelled).retake("S") }},
		"a second retake":         {"was confirmed", func(s *script) { s.lapse("S").retake("S").retake("S") }},
		"a retake ruled out":      {"ruled out", func(s *script) { s.lapse("S").ruleOut().retake("S") }},
		"a hold ruled out":        {"was held", func(s *script) { s.buy(0, "S").ruleOut() }},
	},
	audit.CheckTerms: {
		"a swap while paused":     {"paused", func(s *script) { s.buy(0, "S").adopt(pause).change("S", "M") }},
		"before an item's start":  {`item "C" was outside`, func(s *script) { s.adopt(tier).buy(0, "SC") }},
		"after an item's end":     {`item "C" was outside`, func(s *script) { s.adopt(tier).wait(2*time.Minute).buy(0, "C") }},
		"a swap to a closed item": {`item "C" was outside`, func(s *script) { s.buy(0, "S").adopt(tier).change("S", "C") }},
		"not marked early":        {"scheduled", func(s *script) { s.adopt(earlyAccess).wait(time.Second).buy(0, "S") }},
		"too early":               {"scheduled", func(s *script) { s.adopt(earlyAccess).buy(0, "S", early) }},
		"more, but not early":     {"scheduled", func(s *script) { s.buy(0, "S").adopt(earlyAccess).wait(time.Second).change("S", "SS") }},
		"too long a hold":         {"at the latest", func(s *script) { s.buy(0, "S").extend(2*time.Minute + time.Microsecond) }},
		"over max_hold_seconds":   {"at the latest", func(s *script) { s.buy(0, "S").adopt(func(t *pb.Terms) { t.MaxHoldSeconds = 60 }).extend(time.Second) }},
		"an item removed":         {"removes", func(s *script) { s.issue(func(t *pb.Terms) { t.Items = t.Items[:2] }) }},
		"an item's stock set":     {"sets its stock", func(s *script) { s.issue(func(t *pb.Terms) { t.Items[0].Stock++ }) }},
		"added with stock":        {"with stock", func(s *script) { s.issue(func(t *pb.Terms) { t.Items = append(t.Items, &pb.Item{Id: "L", Stock: 1}) }) }},
		"an item twice":           {"repeated", func(s *script) { s.issue(func(t *pb.Terms) { t.Items = append(t.Items, &pb.Item{Id: "C"}) }) }},
		"a limit over nothing":    {"limits[0]", func(s *script) { s.issue(func(t *pb.Terms) { t.Limits[0].Items[0] = "X" }) }},
		"a wrong sum":             {"adds up to 14", func(s *script) { *s = *scriptOf(drop(1, func(t *pb.Terms) { t.Stock++ })) }},
		"stock below 0":           {"cannot have -1", func(s *script) { *s = *scriptOf(drop(1, func(t *pb.Terms) { t.Items[1].Stock = -1 })) }},
		"items for a plain sale":  {"without any", func(s *script) { *s = *newScript(); s.issue(pause) }},
	},
}

func TestEveryKindOfFaultWithItemsIsCaught(t *testing.T) {
	for check, faults := range faultsWithItems {
		for name, f := range faults {
			t.Run(check+"/"+name, func(t *testing.T) {
				s := scriptOf(drop(1))
				f.steps(s)
				s.requireBlamed(t, check, f.detail)
			})
		}
	}
}

// partlyRefunded leaves ada with one S and one C.
func partlyRefunded() *script {
	return scriptOf(drop(1)).buy(0, "SCC", early, func(p *pb.StockReserved) { p.Metadata = map[string]string{"gift": "yes"} }).
		pay("SCC").refund("C", "SC", 1, "k", false)
}

func details(s *script) string {
	var all []string
	for _, finding := range s.Findings() {
		all = append(all, finding.GetDetail())
	}
	return strings.Join(all, "\n")
}

func TestAnOrderIsComparedWithItsLinesMetadataAndRefunds(t *testing.T) {
	for want, edit := range map[string]func(*script, *pb.Reservation){
		"": func(s *script, r *pb.Reservation) {
			s.end("SC", refunded)
			r.Status, r.RefundedQuantity = pb.Reservation_refunded, 3
		},
		"lines are not the log's":                    func(_ *script, r *pb.Reservation) { r.Lines = lines("MC") },
		"metadata is not the log's":                  func(_ *script, r *pb.Reservation) { r.Metadata["gift"] = "no" },
		"refunded_quantity is 0, and the log says 1": func(_ *script, r *pb.Reservation) { r.RefundedQuantity = 0 },
	} {
		s, rows := partlyRefunded(), audit.NewOrders(spill.InMemory(), "a")
		row := &pb.Reservation{
			Id: id(0, 0), SaleId: "a", UserId: "ada", Quantity: 2, Lines: lines("SC"), RefundedQuantity: 1, Status: pb.Reservation_confirmed,
			CreatedAtUs: noon.UnixMicro(), ExpiresAtUs: noon.Add(time.Minute).UnixMicro(), Metadata: map[string]string{"gift": "yes"},
		}
		edit(s, row)
		rows.Add(row)
		s.CompareOrders(rows)
		require.Equal(t, want, details(s))
	}
}

func TestStockIsComparedItemByItem(t *testing.T) {
	for want, edit := range map[string]func(*pb.Stock){
		"": func(*pb.Stock) {},
		"the number of items is 2, and the log says 3":                         func(v *pb.Stock) { v.Items = v.Items[:2] },
		`[total held sold] of item "C" is [10 0 1], and the log says [10 0 2]`: func(v *pb.Stock) { v.Items[2].Sold-- },
	} {
		s, view := partlyRefunded(), &pb.Stock{
			Sale: &pb.Sale{Terms: drop(1), CreatedAtUs: noon.UnixMicro()}, Total: 14, Sold: 3,
			Segments: []*pb.SegmentStock{{Free: 5, Sold: 3}, {Free: 6}},
			Items:    []*pb.ItemStock{{Total: 3, Sold: 1}, {Total: 1}, {Total: 10, Sold: 2}},
		}
		edit(view)
		s.CompareStock(audit.CheckStockTable, view)
		require.Equal(t, want, details(s))
	}
}
