package input

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

const (
	defaultLimit   = 100
	maxLimit       = 1000
	maxCursorBytes = 256
)

// identifiers are the filters that must not be empty: a caller whose variable is unset would get everybody's rows.
// Any other empty parameter is an absent one.
var identifiers = []string{"user_id", "reference", "id", "reservation_id"}

// query reads the query string of a list.
type query struct {
	args *fasthttp.Args
	// known are the parameters that have been read.
	known  []string
	broken *pb.Refusal
}

func (q *query) check(refusal *pb.Refusal) {
	q.broken = cmp.Or(q.broken, refusal)
}

// finish refuses a parameter that has not been read, since ignoring it would answer another question than the one asked.
func (q *query) finish() *pb.Refusal {
	for key := range q.args.All() {
		name := string(key)
		if slices.Contains(q.known, name) || name == "_" || strings.HasPrefix(name, "utm_") { // Caches and trackers add those.
			continue
		}
		if meant := slices.IndexFunc(q.known, func(known string) bool { return bareName(known) == bareName(name) }); meant >= 0 {
			return invalid("%.64q must be spelt %s, and have one value", name, q.known[meant])
		}
		return invalid("unknown query parameter %.64q; this list takes %s", name, cmp.Or(strings.Join(q.known, ", "), "none"))
	}
	return q.broken
}

// NoFilters reads the query of a list that is always given whole.
func NoFilters(args *fasthttp.Args) *pb.Refusal {
	return (&query{args: args}).finish()
}

// value is a parameter as it was sent.
func (q *query) value(name string) string {
	q.known = append(q.known, name)
	if len(q.args.PeekMulti(name)) > 1 {
		q.check(invalid("%s is given twice", name))
	}
	return string(q.args.Peek(name))
}

func (q *query) text(name string, maxBytes int) string {
	return q.checked(name, q.value(name), maxBytes)
}

// pasted is text without the spaces around it.
func (q *query) pasted(name string, maxBytes int) string {
	return q.checked(name, strings.TrimSpace(q.value(name)), maxBytes)
}

func (q *query) checked(name, text string, maxBytes int) string {
	if q.checkNotEmpty(name, text); text != "" {
		q.check(checkIdentifier(name, text, maxBytes))
	}
	return text
}

func (q *query) checkNotEmpty(name, text string) {
	if text == "" && q.args.Has(name) && slices.Contains(identifiers, name) {
		q.check(invalid("%s is empty; give it a value, or leave it out", name))
	}
}

// reference may have control characters, as it may in a purchase.
func (q *query) reference() string {
	text := q.value("reference")
	q.checkNotEmpty("reference", text)
	if len(text) > maxReferenceBytes || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		q.check(invalid("reference must be UTF-8 text of at most %d bytes, without NUL", maxReferenceBytes))
	}
	return text
}

func (q *query) saleID() string {
	id := q.text("sale_id", maxCursorBytes)
	if id != "" {
		q.check(SaleID(id))
	}
	return id
}

func (q *query) page() (cursor string, limit int) {
	limit = defaultLimit
	if text := q.text("limit", maxCursorBytes); text != "" {
		value, ok := parseWhole([]byte(text))
		if !ok || value < 1 || value > maxLimit {
			q.check(invalid("limit must be a whole number from 1 to %d, not %.40q", maxLimit, text))
		}
		limit = int(value)
	}
	return q.text("cursor", maxCursorBytes), limit
}

func (q *query) boolean(name string) bool {
	text := q.text(name, maxCursorBytes)
	value, err := strconv.ParseBool(cmp.Or(text, "false"))
	if err != nil {
		q.check(invalid("%s must be true or false, not %.40q", name, text))
	}
	return value
}

func (q *query) newestFirst() bool {
	order := q.text("order", maxCursorBytes)
	newest := strings.EqualFold(order, "newest")
	if !newest && order != "" && !strings.EqualFold(order, "oldest") {
		q.check(invalid("order must be oldest or newest, not %.40q", order))
	}
	return newest
}

// StockItems reads the items that a stock route is to show, sorted and without repeats. It is nil for all. Other
// parameters are ignored, since pages add their own to get past a cache.
func StockItems(args *fasthttp.Args) (items []string, refusal *pb.Refusal) {
	q := query{args: args}
	for _, id := range args.PeekMulti("item") {
		if len(id) > 0 {
			items = append(items, q.checked("item", string(id), domain.MaxItemIDBytes))
		}
	}
	slices.Sort(items)
	return slices.Compact(items), q.broken
}

// Brief reads whether an answer is to leave out the sale's items. Other parameters are ignored, as in StockItems.
func Brief(args *fasthttp.Args) (brief bool, refusal *pb.Refusal) {
	q := query{args: args}
	if brief = q.boolean("brief"); brief && len(args.Peek("item")) > 0 {
		q.check(invalid("item asks for some items, and brief for none; give one of the two"))
	}
	return brief, q.broken
}

// SaleQuery selects sales.
type SaleQuery struct {
	// Text is part of an id or a name, or empty for all.
	Text        string
	NewestFirst bool
	// Brief leaves out each sale's items and limits.
	Brief  bool
	Cursor string
	Limit  int
}

// Sales reads a query of the list of sales.
func Sales(args *fasthttp.Args) (SaleQuery, *pb.Refusal) {
	q := query{args: args}
	sales := SaleQuery{Text: q.pasted("q", maxNameBytes), NewestFirst: q.newestFirst()}
	sales.Cursor, sales.Limit = q.page()
	sales.Brief = q.boolean("brief")
	return sales, q.finish()
}

// Buyer reads a query of one buyer's reservations. defaultUser is empty unless a token names the buyer.
func Buyer(args *fasthttp.Args, defaultUser string) (*pb.BuyerQuery, *pb.Refusal) {
	q := query{args: args}
	cursor, limit := q.page()
	user := cmp.Or(q.text("user_id", maxUserIDBytes), defaultUser)
	if user == "" {
		q.check(invalid("user_id is required: this route lists one buyer's reservations, and /v1/orders everyone's"))
	}
	return &pb.BuyerQuery{UserId: user, Cursor: cursor, Limit: int32(limit)}, q.finish()
}

// Orders reads a query of the order table.
func Orders(args *fasthttp.Args) (*pb.OrderQuery, *pb.Refusal) {
	q := query{args: args}
	cursor, limit := q.page()
	orders := &pb.OrderQuery{
		SaleId: q.saleID(), UserId: q.text("user_id", maxUserIDBytes), Id: q.pasted("id", maxReservationIDBytes),
		Reference: q.reference(), Item: q.text("item", domain.MaxItemIDBytes), NewestFirst: q.newestFirst(), Cursor: cursor, Limit: int32(limit),
	}
	if status := q.text("status", maxCursorBytes); status != "" {
		var refusal *pb.Refusal
		orders.Status, refusal = reservationStatus("status", status)
		q.check(refusal)
	}
	orders.WithAhead = q.boolean("ahead")
	return orders, q.finish()
}

// Payments reads a query of the list of charges.
func Payments(args *fasthttp.Args) (*pb.PaymentQuery, *pb.Refusal) {
	q := query{args: args}
	cursor, limit := q.page()
	payments := &pb.PaymentQuery{
		SaleId: q.saleID(), ReservationId: q.pasted("reservation_id", maxReservationIDBytes), Reference: q.reference(),
		Cursor: cursor, Limit: int32(limit),
	}
	if status := q.text("status", maxCursorBytes); status != "" {
		payments.Status = pb.Charge_Status(pb.Charge_Status_value[strings.ToLower(status)])
		if payments.Status == pb.Charge_status_unspecified {
			q.check(invalid("status must be accepted, refunded, to_return or returned, not %.40q", status))
		}
	}
	return payments, q.finish()
}

// FeedQuery selects events.
type FeedQuery struct {
	// Sale is empty for all sales.
	Sale string
	// Reservation and User are empty for all. Either comes with a Sale, unless Reservation is not a well-formed id.
	Reservation, User string
	After             events.Position
	Follow            bool
	// Types has names between commas, and is empty for all types.
	Types string
}

// Feed reads a query of the event feed.
func Feed(args *fasthttp.Args) (FeedQuery, *pb.Refusal) {
	q := query{args: args}
	feed := FeedQuery{Sale: q.saleID(), Types: q.eventTypes()}
	feed.Reservation, feed.User = q.pasted("reservation_id", maxReservationIDBytes), q.text("user_id", maxUserIDBytes)
	if feed.User != "" && feed.Sale == "" && feed.Reservation == "" {
		q.check(invalid("user_id needs a sale_id; /v1/orders?user_id=ID lists the sales that a buyer took part in"))
	}
	if id, ok := domain.ParseReservationID(feed.Reservation); ok && feed.Sale == "" {
		feed.Sale = id.Sale
	}
	feed.Follow = q.boolean("follow")
	var err error
	if feed.After, err = events.ParsePosition(q.text("after", maxCursorBytes)); err != nil {
		q.check(pb.Refuse(pb.Refusal_cursor_invalid, "after: %v", err))
	}
	return feed, q.finish()
}

func (q *query) eventTypes() string {
	q.known = append(q.known, "types")
	var names []string
	for _, list := range q.args.PeekMulti("types") {
		for name := range strings.FieldsFuncSeq(string(list), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
			if domain.EventTypeNamed(name) == nil {
				q.check(invalid("types has %.64q, which is no type of event; they are spelt like StockReserved", name))
			} else if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return strings.Join(names, ",")
}
