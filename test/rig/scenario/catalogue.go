package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"flashsale/events"
	"flashsale/gateway/client"
	pb "flashsale/proto/flashsale/v1"
	"flashsale/test/ledger"
)

// Catalogue is a sale whose list of items takes several events. Each item has its own stock and its own limit.
type Catalogue struct {
	ID    string
	Terms client.Terms
}

// NewCatalogue gives each item a description of some length. A list of over events.MaxAppendBytes takes several appends,
// so a fault can leave it half written.
func NewCatalogue(id string, items, descriptionBytes int) *Catalogue {
	c := &Catalogue{ID: id, Terms: client.Terms{Segments: 4, PerUserLimit: new(int64(0))}}
	for n := range items {
		c.Terms.Items = append(c.Terms.Items, client.Item{
			ID: fmt.Sprint("sku-", n), Stock: int64(2 + n%5), PerUserLimit: int64(1 + n%2),
			Metadata: map[string]string{"about": fmt.Sprint(n, strings.Repeat(".", descriptionBytes))},
		})
	}
	return c
}

// Answer is the definite answer to an outright purchase. Code is empty for a success.
type Answer struct {
	Purchase    client.Purchase
	Reservation client.Reservation
	Code        string
}

// Check requires of the sale's events that they list every item once, before anything is sold, and that the orders
// are just those of the answers, within each item's stock and limit. No units are given back, so whatever was
// a reason to refuse a purchase must still hold at the end.
func (c *Catalogue) Check(log []events.Recorded, answers []Answer) error {
	var listed []*pb.Item
	folded, bought := ledger.New(), map[string]ledger.Counts{}
	for _, e := range log {
		if _, err := folded.Apply(e); err != nil {
			return err
		}
		switch p := e.Payload.(type) {
		case *pb.SaleCreated:
			listed = append(listed, p.GetTerms().GetItems()...)
		case *pb.ItemsListed:
			listed = append(listed, p.GetItems()...)
		case *pb.StockReserved:
			if len(listed) < len(c.Terms.Items) {
				return fmt.Errorf("sold from half a list: %s has %d of %d items", c.ID, len(listed), len(c.Terms.Items))
			}
			if bought[p.GetUserId()] == nil {
				bought[p.GetUserId()] = ledger.Counts{}
			}
			for item, units := range ledger.CountsOf(p) {
				bought[p.GetUserId()][item] += units
			}
		}
	}
	if !slices.EqualFunc(listed, c.Terms.Items, sameItem) {
		return fmt.Errorf("not whole: the %d items that %s lists are not the %d that were sent", len(listed), c.ID, len(c.Terms.Items))
	}
	limits := ledger.Counts{}
	for _, item := range c.Terms.Items {
		limits[item.ID] = item.PerUserLimit
		if folded.Items[item.ID].Remaining < 0 {
			return fmt.Errorf("oversold: %s of %s is at %+v", item.ID, c.ID, folded.Items[item.ID])
		}
		for user, has := range bought {
			if has[item.ID] > item.PerUserLimit {
				return fmt.Errorf("over the limit: %s has %v of %s", user, has, c.ID)
			}
		}
	}
	return checkAnswers(answers, folded, bought, limits)
}

func sameItem(logged *pb.Item, sent client.Item) bool {
	return logged.GetId() == sent.ID && logged.GetStock() == sent.Stock && logged.GetPerUserLimit() == sent.PerUserLimit &&
		maps.Equal(logged.GetMetadata(), sent.Metadata)
}

func checkAnswers(answers []Answer, folded *ledger.Ledger, bought map[string]ledger.Counts, limits ledger.Counts) error {
	unclaimed := maps.Clone(folded.Orders)
	for _, a := range answers {
		asked := ledger.CountsIn(a.Purchase.Lines)
		if a.Code == "" {
			if !unclaimed[a.Reservation.ID].Equal(ledger.Order{Status: "confirmed", Has: asked}) {
				return fmt.Errorf("lost: %+v was told, and the log has %v", a, unclaimed[a.Reservation.ID])
			}
			delete(unclaimed, a.Reservation.ID)
			continue
		}
		reasons := map[string]bool{}
		for item, units := range asked {
			reasons["sold_out"] = reasons["sold_out"] || folded.Items[item].Remaining < units
			reasons["limit_reached"] = reasons["limit_reached"] || bought[a.Purchase.UserID][item]+units > limits[item]
		}
		if !reasons[a.Code] {
			return fmt.Errorf("wrongly refused: %+v", a)
		}
	}
	if len(unclaimed) > 0 {
		return fmt.Errorf("refused but stored, or stored twice: %v", unclaimed)
	}
	return nil
}
