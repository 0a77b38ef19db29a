// Package itemfile reads a shop's CSV file of items, as spreadsheets, Shopify and WooCommerce save it. It never guesses:
// a cell that could mean two things makes a bad row.
package itemfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"flashsale/gateway/api"
	"flashsale/internal/domain"
)

// MaxBytes leaves room for the descriptions in a shop's export of a whole catalogue.
const MaxBytes = 16 << 20

// Options say how to read a file.
type Options struct {
	// Headers name columns whose header is not a known one. An empty header leaves its column out.
	Headers map[Column]string
	// Currency is in capitals, or empty for a sale without prices.
	Currency string
	// SaleHasPrice lets a row go without a price.
	SaleHasPrice bool
	// Restocked has the ids of the sale's items, if the file is a restock. Only ids and stock are then read.
	Restocked []string
	// Now says which of a shop's sale prices are in force.
	Now time.Time
}

// Read returns a file's items and all of its bad rows. It fails if the file as a whole will not do.
func Read(file []byte, options Options) (api.ItemFile, error) {
	text, err := decode(file)
	if err != nil {
		return api.ItemFile{}, err
	}
	s, err := findSheet(text, options)
	if err != nil {
		return api.ItemFile{}, err
	}
	r := newReader(s, options)
	if err := r.chooseColumns(); err != nil {
		return api.ItemFile{}, err
	}
	for row := range s.rows {
		if row.fatal {
			return api.ItemFile{}, fmt.Errorf("row %d: %w", row.number, row.err)
		}
		r.take(row)
		if err := r.checkLimits(row); err != nil {
			return api.ItemFile{}, err
		}
	}
	if len(r.file.Items)+len(r.file.BadRows) == 0 {
		return api.ItemFile{}, errors.New("the file has no items below its header")
	}
	summed := r.dropPartialItems()
	r.addNotes(summed)
	return r.file, nil
}

// checkLimits ends the reading at the first row that is past one.
func (r *reader) checkLimits(last row) error {
	if len(r.file.Items) > domain.MaxItems {
		return fmt.Errorf("the file has more than %d items, which is the most in a sale; row %d is the first too many", domain.MaxItems, last.number)
	}
	if len(r.file.BadRows) > domain.MaxItems {
		first := r.file.BadRows[0]
		return fmt.Errorf("the file has more than %d bad rows; the first is row %d: %s", domain.MaxItems, first.Row, first.Detail)
	}
	return nil
}

// chooseColumns drops the columns that the options have no use for.
func (r *reader) chooseColumns() error {
	_, named := r.options.Headers[Price]
	switch {
	case r.options.Restocked != nil:
		r.used = []Column{ID, Stock}
	case r.options.Currency != "" || !r.sheet.has(Price):
	case r.sheet.layout == plain || named:
		return fmt.Errorf("the column %.80q has prices, which need a currency; give one, or leave the column out by naming it as price=", r.sheet.header(Price))
	default:
		// A shop's export always has prices, so they are no sign that the sale should.
		r.used = slices.DeleteFunc(r.used, func(c Column) bool { return c == Price })
		r.note("The prices were left out, since the sale has no currency.")
	}
	for _, column := range r.used {
		if r.sheet.has(column) {
			r.file.Columns[string(column)] = r.sheet.header(column)
		}
	}
	return nil
}

func (r *reader) note(format string, args ...any) {
	r.file.Notes = append(r.file.Notes, fmt.Sprintf(format, args...))
}

func (r *reader) addNotes(summed int) {
	if r.sheet.idsAreHandles() {
		r.note("Each id is the product's handle and the variant's options.")
	}
	if r.sheet.hasSalePrices() && r.uses(Price) {
		r.note("An item's sale price was taken where it has one that has started and has not run out.")
	}
	if summed > 0 {
		r.note("Stock was added up over locations. Rows added to an earlier one: %d.", summed)
	}
	if r.passedOver > 0 {
		r.note("Rows passed over, as totals, images or parents of variants: %d.", r.passedOver)
	}
	// In a file that a person wrote, such a column may be a misspelt one of ours.
	if others := r.sheet.otherHeaders(r.used); r.sheet.layout == plain && len(others) > 0 {
		r.note("Columns that were not read: %s.", listHeaders(others))
	}
}

func listHeaders(headers []string) string {
	const most = 60
	var quoted []string
	for _, header := range headers {
		if len(quoted) == most {
			return strings.Join(quoted, ", ") + " and more"
		}
		if header = trim(header); header != "" {
			quoted = append(quoted, fmt.Sprintf("%.60q", header))
		}
	}
	return strings.Join(quoted, ", ")
}
