package input

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/valyala/fasthttp"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// FeedQuery selects events.
type FeedQuery struct {
	// Sale is empty for all sales.
	Sale   string
	After  events.Position
	Follow bool
	// Types has names between commas, and is empty for all types.
	Types string
}

// Feed reads a query of the event feed.
func Feed(args *fasthttp.Args) (FeedQuery, *pb.Refusal) {
	q := query{args: args}
	feed := FeedQuery{Sale: q.saleID(), Types: q.eventTypes()}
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
