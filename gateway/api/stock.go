package api

import (
	"cmp"
	"encoding/hex"
	"time"

	"github.com/go-faster/jx"

	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Stock is a sale in the stock view, which may be a moment behind.
type Stock struct {
	SaleID    string      `json:"sale_id"`
	State     string      `json:"state"`
	Total     int64       `json:"total"`
	Remaining int64       `json:"remaining"`
	Held      int64       `json:"held"`
	Sold      int64       `json:"sold"`
	Waiting   int64       `json:"waiting"`
	StartsAt  *time.Time  `json:"starts_at"`
	EndsAt    *time.Time  `json:"ends_at"`
	Items     []ItemStock `json:"items,omitempty"`
	// These are set in a sale with prices. Price may still be nil if each item has its own.
	Currency         string `json:"currency"`
	CurrencyDecimals *int   `json:"currency_decimals"`
	Price            *int64 `json:"price"`
}

// ItemStock is one item's part of the stock.
type ItemStock struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Total     int64  `json:"total"`
	Remaining int64  `json:"remaining"`
	Held      int64  `json:"held"`
	Sold      int64  `json:"sold"`
	Waiting   int64  `json:"waiting"`
	// Price is the item's own, or else the sale's.
	Price *int64 `json:"price"`
	State string `json:"state"`
	// These are the item's own, and bind beside the sale's.
	PerUserLimit int64      `json:"per_user_limit"`
	StartsAt     *time.Time `json:"starts_at"`
	EndsAt       *time.Time `json:"ends_at"`
}

// Item is the part of one item. It is all zero for an item that the view does not have.
func (s Stock) Item(id string) ItemStock {
	for _, item := range s.Items {
		if item.ID == id {
			return item
		}
	}
	return ItemStock{}
}

// ProductStock is the whole answer of the stock route: the counts, and the terms that a product page shows.
type ProductStock struct {
	Stock
	Name          string     `json:"name"`
	PerUserLimit  int64      `json:"per_user_limit"`
	Limits        []Limit    `json:"limits"`
	EarlyStartsAt *time.Time `json:"early_starts_at"`
	WaitingList   bool       `json:"waiting_list"`
	DrawOpensAt   *time.Time `json:"draw_opens_at"`
}

// ShownTerms are the items that a stock has the counts of, and the limits over them.
func ShownTerms(stock *pb.Stock) ([]*pb.Item, []*pb.Limit) {
	if some := stock.GetSelection(); some != nil {
		return some.GetItems(), some.GetLimits()
	}
	return stock.GetSale().GetTerms().GetItems(), stock.GetSale().GetTerms().GetLimits()
}

// WriteStock writes a ProductStock, with the states that a time gives it.
func WriteStock(w *jx.Writer, stock *pb.Stock, now time.Time) {
	items, limits := ShownTerms(stock)
	writeStock(w, stock, items, limits, now)
}

// WriteBriefStock is WriteStock without the items and the limits over them.
func WriteBriefStock(w *jx.Writer, stock *pb.Stock, now time.Time) {
	writeStock(w, stock, nil, nil, now)
}

func writeStock(w *jx.Writer, stock *pb.Stock, items []*pb.Item, limits []*pb.Limit, now time.Time) {
	state := domain.ShownStateAt(stock, now)
	text(w, `{"sale_id":`, stock.GetSale().GetId())
	text(w, `,"state":`, pb.Stock_State_name[int32(state)])
	totals(w, stock.GetTotal(), domain.Remaining(stock), stock.GetHeld(), stock.GetSold())
	whole(w, `,"waiting":`, stock.GetWaiting())
	terms := stock.GetSale().GetTerms()
	stampOrNull(w, `,"starts_at":`, terms.GetStartsAt())
	stampOrNull(w, `,"ends_at":`, terms.GetEndsAt())
	text(w, `,"name":`, terms.GetName())
	whole(w, `,"per_user_limit":`, terms.GetPerUserLimit())
	list(w, `,"limits":`, limits, limit)
	stampOrNull(w, `,"early_starts_at":`, terms.GetEarlyStartsAt())
	boolean(w, `,"waiting_list":`, terms.GetWaitingList())
	stampOrNull(w, `,"draw_opens_at":`, terms.GetDrawOpensAt())
	textOrNull(w, `,"currency":`, terms.GetCurrency())
	if decimals, known := domain.Decimals(terms.GetCurrency()); known {
		whole(w, `,"currency_decimals":`, int64(decimals))
	} else {
		null(w, `,"currency_decimals":`)
	}
	wholeOrNull(w, `,"price":`, terms.Price)
	if len(items) > 0 && len(stock.GetItems()) > 0 {
		list(w, `,"items":`, stock.GetItems(), func(w *jx.Writer, counts *pb.ItemStock) {
			text(w, `{"id":`, items[0].GetId())
			text(w, `,"name":`, items[0].GetName())
			totals(w, counts.GetTotal(), domain.Remaining(counts), counts.GetHeld(), counts.GetSold())
			whole(w, `,"waiting":`, counts.GetWaiting())
			wholeOrNull(w, `,"price":`, cmp.Or(items[0].Price, terms.Price))
			text(w, `,"state":`, pb.Stock_State_name[int32(domain.ShownItemStateAt(state, items[0], counts, now))])
			whole(w, `,"per_user_limit":`, items[0].GetPerUserLimit())
			stampOrNull(w, `,"starts_at":`, items[0].GetStartsAt())
			stampOrNull(w, `,"ends_at":`, items[0].GetEndsAt())
			w.ObjEnd()
			items = items[1:]
		})
	}
	w.ObjEnd()
}

func totals(w *jx.Writer, total, remaining, held, sold int64) {
	whole(w, `,"total":`, total)
	whole(w, `,"remaining":`, remaining)
	whole(w, `,"held":`, held)
	whole(w, `,"sold":`, sold)
}

func limit(w *jx.Writer, l *pb.Limit) {
	list(w, `{"items":`, l.GetItems(), func(w *jx.Writer, id string) { w.Str(id) })
	whole(w, `,"per_user":`, l.GetPerUser())
	w.ObjEnd()
}

// Draw is a sale's draw. Seed is 32 bytes in hex, and empty until the sale is drawn.
type Draw struct {
	Seed    string     `json:"seed"`
	DrawnAt *time.Time `json:"drawn_at"`
	Entries int64      `json:"entries"`
	// Commitment is the SHA-256 of the seed, in hex. A draw by beacon has BeaconRound in its place and, once it is drawn,
	// BeaconSignature.
	Commitment      string `json:"commitment"`
	BeaconRound     *int64 `json:"beacon_round"`
	BeaconSignature string `json:"beacon_signature"`
}

// DrawOf picks what anyone needs to check a sale's draw.
func DrawOf(stock *pb.Stock) Draw {
	terms := stock.GetSale().GetTerms()
	draw := Draw{
		Seed: hex.EncodeToString(terms.GetSeed()), DrawnAt: timeOf(terms.GetDrawnAt()), Entries: stock.GetDrawEntries(),
		Commitment: hex.EncodeToString(terms.GetCommitment()), BeaconSignature: hex.EncodeToString(terms.GetBeaconSignature()),
	}
	if terms.GetDrawBeacon() {
		draw.BeaconRound = new(terms.GetBeaconRound())
	}
	return draw
}

// BeaconSignature is the signature of a draw's round, in hex.
type BeaconSignature struct {
	Signature string `json:"signature"`
}

// Segments says where a sale's stock lies.
type Segments struct {
	SaleID   string         `json:"sale_id"`
	Segments []SegmentStock `json:"segments"`
	Pool     int64          `json:"pool"`
}

// SegmentStock is one segment's part of the stock.
type SegmentStock struct {
	Segment int   `json:"segment"`
	Free    int64 `json:"free"`
	Held    int64 `json:"held"`
	Sold    int64 `json:"sold"`
}

// SegmentsOf counts the units that are moving between segments as the pool's.
func SegmentsOf(stock *pb.Stock) Segments {
	all := Segments{SaleID: stock.GetSale().GetId(), Pool: domain.Remaining(stock)}
	for index, segment := range stock.GetSegments() {
		all.Segments = append(all.Segments, SegmentStock{index, segment.GetFree(), segment.GetHeld(), segment.GetSold()})
		all.Pool -= segment.GetFree()
	}
	return all
}

// Activity is one node's running count of a sale's purchases, with the refusals by code.
type Activity struct {
	SaleID   string           `json:"sale_id"`
	Reserved int64            `json:"reserved"`
	Entered  int64            `json:"entered"`
	Refused  map[string]int64 `json:"refused"`
}

// Demand is the purchases that all nodes have turned away, by code.
type Demand struct {
	SaleID      string           `json:"sale_id"`
	Refusals    map[string]int64 `json:"refusals"`
	Items       []ItemDemand     `json:"items"`
	StepSeconds int64            `json:"step_seconds"`
	Series      []DemandStep     `json:"series"`
}

// ItemDemand is one item's part of the demand.
type ItemDemand struct {
	ID       string           `json:"id"`
	Refusals map[string]int64 `json:"refusals"`
}

// DemandStep has the refusals of StepSeconds from At on.
type DemandStep struct {
	At       time.Time        `json:"at"`
	Refusals map[string]int64 `json:"refusals"`
}

// DemandOf converts the engine's counts.
func DemandOf(demand *pb.Demand) Demand {
	return Demand{
		SaleID: demand.GetSaleId(), Refusals: demand.GetRefusals(), StepSeconds: demand.GetStepSeconds(),
		Items:  each(demand.GetItems(), func(i *pb.ItemRefusals) ItemDemand { return ItemDemand{i.GetItem(), i.GetRefusals()} }),
		Series: each(demand.GetSeries(), func(s *pb.Demand_Step) DemandStep { return DemandStep{time.UnixMicro(s.GetAtUs()), s.GetRefusals()} }),
	}
}
