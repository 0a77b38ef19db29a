package input

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-faster/jx"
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

// query reads a query string, in which an empty parameter is an absent one.
type query struct {
	args   *fasthttp.Args
	broken *pb.Refusal
}

func (q *query) check(refusal *pb.Refusal) {
	q.broken = cmp.Or(q.broken, refusal)
}

// value is a parameter as it was sent.
func (q *query) value(name string) string {
	if len(q.args.PeekMulti(name)) > 1 {
		q.check(invalid("%s is given twice", name))
	}
	for key, value := range q.args.All() {
		// Ignoring it would answer another question than the one asked.
		if len(value) > 0 && string(key) != name && !q.args.Has(name) && bareName(string(key)) == bareName(name) {
			q.check(invalid("%.64q must be spelt %s, and have one value", key, name))
		}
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
	if text != "" {
		q.check(checkIdentifier(name, text, maxBytes))
	}
	return text
}

// reference may have control characters, as it may in a purchase.
func (q *query) reference() string {
	text := q.value("reference")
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

// SaleQuery selects sales.
type SaleQuery struct {
	// Text is part of an id or a name, or empty for all.
	Text        string
	NewestFirst bool
	Cursor      string
	Limit       int
}

// Sales reads a query of the list of sales.
func Sales(args *fasthttp.Args) (SaleQuery, *pb.Refusal) {
	q := query{args: args}
	sales := SaleQuery{Text: q.pasted("q", maxNameBytes)}
	sales.Cursor, sales.Limit = q.page()
	switch order := q.text("order", maxCursorBytes); strings.ToLower(order) {
	case "newest":
		sales.NewestFirst = true
	case "oldest", "":
	default:
		q.check(invalid("order must be oldest or newest, not %.40q", order))
	}
	return sales, q.broken
}

// Buyer reads a query of one buyer's reservations. defaultUser is empty unless a token names the buyer.
func Buyer(args *fasthttp.Args, defaultUser string) (*pb.BuyerQuery, *pb.Refusal) {
	q := query{args: args}
	cursor, limit := q.page()
	user := cmp.Or(q.text("user_id", maxUserIDBytes), defaultUser)
	if user == "" {
		q.check(invalid("user_id is required: this route lists one buyer's reservations, and /v1/orders everyone's"))
	}
	return &pb.BuyerQuery{UserId: user, Cursor: cursor, Limit: int32(limit)}, q.broken
}

// Orders reads a query of the order table.
func Orders(args *fasthttp.Args) (*pb.OrderQuery, *pb.Refusal) {
	q := query{args: args}
	cursor, limit := q.page()
	orders := &pb.OrderQuery{
		SaleId: q.saleID(), UserId: q.text("user_id", maxUserIDBytes), Id: q.pasted("id", maxReservationIDBytes),
		Reference: q.reference(), Item: q.text("item", domain.MaxItemIDBytes), Cursor: cursor, Limit: int32(limit),
	}
	if status := q.text("status", maxCursorBytes); status != "" {
		orders.Status = pb.Reservation_Status(pb.Reservation_Status_value[strings.ToLower(status)])
		if orders.Status == pb.Reservation_status_unspecified {
			q.check(invalid("status must be held, confirmed, cancelled, expired, refunded, waiting or unserved, not %.40q", status))
		}
	}
	return orders, q.broken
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
	return payments, q.broken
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
	var err error
	if text := q.text("follow", maxCursorBytes); text != "" {
		if feed.Follow, err = strconv.ParseBool(text); err != nil {
			q.check(invalid("follow must be true or false, not %.40q", text))
		}
	}
	if feed.After, err = events.ParsePosition(q.text("after", maxCursorBytes)); err != nil {
		q.check(pb.Refuse(pb.Refusal_cursor_invalid, "after: %v", err))
	}
	return feed, q.broken
}

func (q *query) eventTypes() string {
	var names []string
	for key, list := range q.args.All() {
		if bare := bareName(string(key)); bare != "types" || len(list) == 0 {
			continue
		} else if string(key) != bare {
			q.check(invalid("%.64q must be spelt types", key))
		}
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

// Caches and trackers add parameters of any name, and those are ignored. So it is the meaningful ones that are listed.
var (
	// writeWords are the fields of every write, and what other shops' APIs call a part of an order or a condition.
	writeWords = bareNames(termsFields, patchFields, batchItemFields, limitFields, pricedLineFields, []string{
		"purchases", "delta", "expires_at", "subtotal", "amount_refunded",
		"qty", "count", "units", "amount", "ttl", "expires_in",
	})
	// writeSwitches mean something even without a value.
	writeSwitches = bareNames([]string{
		"dry_run", "validate_only", "preview", "force", "partial", "restock", "retake", "early", "wait", "waiting_list",
	})
)

func bareNames(lists ...[]string) map[string]bool {
	names := map[string]bool{}
	for _, name := range slices.Concat(lists...) {
		names[bareName(name)] = true
	}
	return names
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

// bareName is the same for user_id, userId, User-Id and user_id[0].
func bareName(name string) string {
	name, _, _ = strings.Cut(name, "[")
	return withoutSeparators.Replace(strings.ToLower(name))
}

// WriteQuery checks the query string of a write, which takes all that it does from its body. A parameter that asks
// for something is refused, unless the body says the same, or the write does that anyway: implied has names and
// values in turn. Its names count as asking for something, whatever other writes make of them.
func WriteQuery(args *fasthttp.Args, body []byte, implied ...string) *pb.Refusal {
	var members map[string]string
	for key, value := range args.All() {
		name := bareName(string(key))
		if !writeSwitches[name] && (!writeWords[name] && !hasName(implied, name) || len(value) == 0) {
			continue
		}
		if members == nil {
			members = map[string]string{"dryrun": "false", "validateonly": "false", "preview": "false", "force": "false", "partial": "false"}
			for pair := range slices.Chunk(implied, 2) {
				members[bareName(pair[0])] = pair[1]
			}
			maps.Copy(members, plainMembers(body))
		}
		if member, ok := members[name]; !ok || member != string(value) {
			return invalid("the query parameter %.64q would have no effect: a write takes its fields from the JSON body", key)
		}
	}
	return nil
}

func hasName(implied []string, name string) bool {
	for pair := range slices.Chunk(implied, 2) {
		if bareName(pair[0]) == name {
			return true
		}
	}
	return false
}

// plainMembers has the strings, numbers and booleans of a JSON object, as a query would spell them.
func plainMembers(body []byte) map[string]string {
	members := map[string]string{}
	// What is wrong with the body is for its own reader to say.
	_ = read(body, func(r *reader) {
		r.check(r.json.Obj(func(_ *jx.Decoder, name string) error {
			switch r.json.Next() {
			case jx.String:
				members[bareName(name)] = r.text(name, len(body))
			case jx.Number, jx.Bool:
				members[bareName(name)] = string(r.raw())
			case jx.Array:
				if name == "lines" {
					members["quantity"] = "" // A cart has none, so the default does not hold.
				}
				r.skip(1)
			default:
				r.skip(1)
			}
			return r.syntax
		}))
	})
	return members
}
