package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"sync/atomic"

	"flashsale/gateway/api"
	"flashsale/gateway/input"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

func (s *Server) readDemand(x *exchange) error {
	brief, briefRefusal := input.Brief(x.http.QueryArgs())
	items, itemsRefusal := input.StockItems(x.http.QueryArgs())
	if refusal := cmp.Or(briefRefusal, itemsRefusal); refusal != nil {
		return refusal
	}
	demand, err := s.engine.Demand(x.parameter)
	if err != nil {
		return err
	}
	told := api.DemandOf(demand)
	if brief || items != nil {
		told.Items = slices.DeleteFunc(told.Items, func(item api.ItemDemand) bool {
			_, asked := slices.BinarySearch(items, item.ID)
			return !asked
		})
	}
	if len(told.Items) < len(items) {
		lacking := slices.IndexFunc(items, func(id string) bool {
			return !slices.ContainsFunc(told.Items, func(item api.ItemDemand) bool { return item.ID == id })
		})
		return pb.Refuse(pb.Refusal_invalid_request, "the sale has no item %q", items[lacking])
	}
	return api.Write(x.json(http.StatusOK), told)
}

// countRateLimited counts a purchase that the engine never sees. Its body is unread, so its item is not known.
func (s *Server) countRateLimited(x *exchange) {
	if x.caller.MayEnter(x.parameter) {
		s.engine.CountRefusal(x.parameter, errRateLimited)
	}
}

// activity counts what this node has answered to one sale's purchases. Replays are in no count.
type activity struct {
	reserved atomic.Int64
	entered  atomic.Int64
	refused  [domain.RefusalCodes]atomic.Int64
}

func (s *Server) countAll(sale string, outcomes []*pb.Outcome) {
	// Neighbours in a batch mostly fare alike, and are counted at once.
	start := 0
	for i, outcome := range outcomes {
		if next := i + 1; next == len(outcomes) || !alike(outcome, outcomes[next]) {
			s.count(sale, outcome, next-start)
			start = next
		}
	}
}

func alike(a, b *pb.Outcome) bool {
	return a.GetReplayed() == b.GetReplayed() && a.GetRefusal().GetCode() == b.GetRefusal().GetCode() && isEntry(a) == isEntry(b)
}

func (s *Server) count(sale string, outcome *pb.Outcome, times int) {
	switch refusal := outcome.GetRefusal(); {
	case outcome.GetReplayed():
		s.metrics.purchases.add("replayed", times)
	case isEntry(outcome):
		s.metrics.purchases.add("entered", times)
		entryOf(s.activity, sale).entered.Add(int64(times))
	case refusal == nil:
		s.metrics.purchases.add("reserved", times)
		entryOf(s.activity, sale).reserved.Add(int64(times))
	default:
		s.metrics.purchases.add(api.KindOf(refusal.GetCode()).Code, times)
		counts, _ := s.activity.Get(sale)
		if counts == nil && domain.ShowsThatSaleExists(refusal) {
			counts = entryOf(s.activity, sale)
		}
		if counts != nil && int(refusal.GetCode()) < len(counts.refused) {
			counts.refused[refusal.GetCode()].Add(int64(times))
		}
	}
}

func (s *Server) readActivity(x *exchange) error {
	if _, err := s.views.Stock(s.working, x.parameter); err != nil {
		return err
	}
	counts, refused := entryOf(s.activity, x.parameter), map[string]int64{}
	for code := range counts.refused {
		if times := counts.refused[code].Load(); times > 0 {
			refused[pb.Refusal_Code(code).String()] = times
		}
	}
	return api.Write(x.json(http.StatusOK), api.Activity{
		SaleID: x.parameter, Reserved: counts.reserved.Load(), Entered: counts.entered.Load(), Refused: refused,
	})
}
