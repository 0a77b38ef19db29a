package gateway

import (
	"bytes"
	"fmt"
	"hash/fnv"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-faster/jx"
	"github.com/valyala/fasthttp"
	"google.golang.org/protobuf/types/known/timestamppb"

	"flashsale/gateway/api"
	"flashsale/gateway/input"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// stockPage is the answer for one value of a sale's stock, for as long as no time changes a state. It never changes.
type stockPage struct {
	stock *pb.Stock
	state pb.Stock_State
	// No item starts or ends between from and until. Either may be zero.
	from, until time.Time
	body        []byte
	etag        string
}

func newStockPage(stock *pb.Stock, now time.Time) *stockPage {
	const saleBytes, itemBytes = 512, 224
	w := jx.Writer{Buf: make([]byte, 0, saleBytes+itemBytes*len(stock.GetItems()))}
	api.WriteStock(&w, stock, now)
	page := &stockPage{stock: stock, state: domain.ShownStateAt(stock, now), body: w.Buf, etag: etagOf(w.Buf)}
	items, _ := api.ShownTerms(stock)
	for _, item := range items {
		page.noteTime(item.GetStartsAt(), now)
		page.noteTime(item.GetEndsAt(), now)
	}
	return page
}

func (p *stockPage) noteTime(stamp *timestamppb.Timestamp, now time.Time) {
	if stamp == nil {
		return
	}
	if at := stamp.AsTime(); !at.After(now) && at.After(p.from) {
		p.from = at
	} else if at.After(now) && (p.until.IsZero() || at.Before(p.until)) {
		p.until = at
	}
}

// shows reports whether the page, which may be nil, is the answer for a stock at a time.
func (p *stockPage) shows(stock *pb.Stock, now time.Time) bool {
	return p != nil && p.stock == stock && p.state == domain.ShownStateAt(stock, now) && !now.Before(p.from) && (p.until.IsZero() || now.Before(p.until))
}

type latestPage = atomic.Pointer[stockPage]

func (s *Server) stockPage(sale string, now time.Time) (*stockPage, error) {
	stock, err := s.views.Stock(s.working, sale)
	if err != nil {
		return nil, err
	}
	return s.pageOf(sale, stock, now), nil
}

func (s *Server) pageOf(sale string, stock *pb.Stock, now time.Time) *stockPage {
	latest := entryOf(s.stockPages, sale)
	page := latest.Load()
	if !page.shows(stock, now) {
		page = newStockPage(stock, now)
		latest.Store(page)
	}
	return page
}

// pageOfItems is stockPage for some items, or for all if items is nil. last is the caller's page of them, or nil.
// The node keeps no page of some items, since anyone could fill its memory with those.
func (s *Server) pageOfItems(sale string, items []string, last *stockPage, now time.Time) (*stockPage, error) {
	if items == nil {
		return s.stockPage(sale, now)
	}
	var known *pb.Stock
	if last != nil {
		known = last.stock
	}
	stock, err := s.views.StockOfItems(s.working, sale, items, known)
	if err != nil {
		return nil, err
	}
	if last.shows(stock, now) {
		return last, nil
	}
	return newStockPage(stock, now), nil
}

// askedPage answers a request to one of the stock routes.
func (s *Server) askedPage(x *exchange) (page *stockPage, items []string, err error) {
	items, refusal := input.StockItems(x.http.QueryArgs())
	if refusal != nil {
		return nil, nil, refusal
	}
	page, err = s.pageOfItems(x.parameter, items, nil, x.http.Time())
	return page, items, err
}

func (s *Server) readStock(x *exchange) error {
	if brief, refusal := input.Brief(x.http.QueryArgs()); refusal != nil {
		return refusal
	} else if brief {
		return s.readBriefStock(x)
	}
	page, _, err := s.askedPage(x)
	if err == nil {
		x.sendStock(page)
	}
	return err
}

func (s *Server) readBriefStock(x *exchange) error {
	stock, err := s.views.Stock(s.working, x.parameter)
	if err == nil {
		var w jx.Writer
		api.WriteBriefStock(&w, stock, x.http.Time())
		x.sendStock(&stockPage{body: w.Buf, etag: etagOf(w.Buf)})
	}
	return err
}

// loopItems is how many items a page may have for an event loop to write it. A larger one would hold up purchases.
const loopItems = 256

// pageAtOnce is nil where the answer is a refusal, or would take a wait or long work.
func (s *Server) pageAtOnce(x *exchange) *stockPage {
	items, refusal := input.StockItems(x.http.QueryArgs())
	if refusal != nil || len(items) > loopItems || x.http.QueryArgs().Has("brief") {
		return nil
	}
	if items != nil {
		if stock := s.views.StockOfItemsInMemory(x.parameter, items); stock != nil {
			return newStockPage(stock, x.http.Time())
		}
	} else if stock := s.views.StockInMemory(x.parameter); stock != nil && len(stock.GetItems()) <= loopItems {
		return s.pageOf(x.parameter, stock, x.http.Time())
	}
	return nil
}

func (x *exchange) sendStock(page *stockPage) {
	x.cacheControl = "public, max-age=1"
	x.sendUnlessKnown("application/json", page.body, page.etag)
}

// etagOf depends on the body alone, so every node gives the same.
func etagOf(body []byte) string {
	hash := fnv.New64a()
	_, _ = hash.Write(body)
	return fmt.Sprintf(`"%016x"`, hash.Sum64())
}

// sendUnlessKnown sends a body that never changes, or 304 if the client has it.
func (x *exchange) sendUnlessKnown(contentType string, body []byte, etag string) {
	x.header(fasthttp.HeaderETag, etag)
	// The quotes are part of the tag, so this finds it in a list, and after the W/ that a compressing proxy adds.
	if known := x.http.Request.Header.Peek(fasthttp.HeaderIfNoneMatch); string(known) == "*" || bytes.Contains(known, []byte(etag)) {
		x.http.SetStatusCode(http.StatusNotModified)
		return
	}
	x.http.SetContentType(contentType)
	x.http.Response.SetBodyRaw(body)
}

func (s *Server) readSegments(x *exchange) error {
	stock, err := s.views.Stock(s.working, x.parameter)
	return answer(x, api.SegmentsOf, stock, err)
}

func (s *Server) readRevenue(x *exchange) error {
	stock, err := s.views.Stock(s.working, x.parameter)
	return answer(x, api.RevenueOf, stock, err)
}
