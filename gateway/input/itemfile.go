package input

import (
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"

	"flashsale/gateway/itemfile"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// ItemFile reads the query that comes with a file of items. The sale's id is empty unless the file is a restock.
func ItemFile(args *fasthttp.Args) (saleID string, options itemfile.Options, refusal *pb.Refusal) {
	q := &query{args: args, known: []string{"column"}}
	saleID, options.Currency = q.saleID(), strings.ToUpper(q.pasted("currency", maxNameBytes))
	if _, known := domain.Decimals(options.Currency); options.Currency != "" && !known {
		q.check(invalid("currency must be an ISO 4217 code, such as USD, not %.40q", options.Currency))
	}
	if text := q.value("price"); text != "" {
		if price, err := strconv.ParseInt(text, 10, 64); err != nil || price < 0 || price > domain.MaxPrice {
			q.check(invalid("price must be a whole number of the currency's smallest unit, from 0 to %d, not %.40q", domain.MaxPrice, text))
		}
		options.SaleHasPrice = true
	}
	options.Headers = map[itemfile.Column]string{}
	for _, value := range args.PeekMulti("column") {
		name, header, paired := strings.Cut(string(value), "=")
		column := itemfile.Column(strings.ToLower(strings.TrimSpace(name)))
		if _, repeated := options.Headers[column]; repeated {
			q.check(invalid("the column %s is named twice", column))
		} else if !paired || !slices.Contains(itemfile.Columns, column) {
			q.check(invalid("a column is named as in id=HEADER, with one of id, stock, name, price and per_user_limit; %.80q is not", value))
		}
		options.Headers[column] = strings.TrimSpace(header)
	}
	return saleID, options, q.finish()
}
