package itemfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"flashsale/internal/domain"
)

// Column is something that a file can say of an item.
type Column string

// The columns. A file must have the first two.
const (
	ID           Column = "id"
	Stock        Column = "stock"
	Name         Column = "name"
	Price        Column = "price"
	PerUserLimit Column = "per_user_limit"
)

// Columns lists them all.
var Columns = []Column{ID, Stock, Name, Price, PerUserLimit}

// layout is the program that wrote a file, as far as its header shows.
type layout string

const (
	plain       layout = "plain"
	shopify     layout = "shopify"
	wooCommerce layout = "woocommerce"
)

// knownHeaders has the keys of each column's headers, the best first. What can be sold is "available": "on hand" also
// counts the units that orders have taken.
var knownHeaders = map[Column][]string{
	ID: {"id", "sku", "variantsku", "itemid", "item"},
	Stock: {
		"stock", "variantinventoryqty", "inventoryquantity", "availablenoteditable", "available",
		"quantity", "qty", "onhandcurrent", "onhand", "inventory", "units",
	},
	Name:         {"name", "title", "productname", "itemname"},
	Price:        {"price", "variantprice", "regularprice", "unitprice"},
	PerUserLimit: {"peruserlimit", "limitperuser", "limitperbuyer", "limitpercustomer"},
}

// keyOf is the same for per_user_limit, "Per User Limit" and "PER-USER LIMIT ".
func keyOf(header string) string {
	return strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) {
			return r
		}
		return -1
	}, domain.Appearance(header))
}

// sheet is a file whose header has been found.
type sheet struct {
	text      string
	separator rune
	headerRow int
	// width counts the header's cells, blank ones included.
	width int
	// headers ends with the last that is not blank, and keys has the key of each.
	headers, keys []string
	layout        layout
	// indexes has the columns that the file has.
	indexes map[Column]int
	// named has the columns whose headers the options gave.
	named map[Column]string
	shop  shopColumns
}

// maxTitleRows is how many rows that are not blank may come before the header.
const maxTitleRows = 20

// findSheet looks for a row that has the headers of ids and stock. That row also shows the separator.
func findSheet(text string, options Options) (*sheet, error) {
	var best *sheet
	// A first row that cannot be read may only have been tried with the wrong separator.
	var unreadable error
	for _, separator := range ",;\t|" {
		tried := 0
		for row := range records(text, separator) {
			if row.fatal {
				if best == nil && unreadable == nil {
					unreadable = fmt.Errorf("row %d: %w", row.number, row.err)
				}
				break
			}
			if s := newSheet(text, separator, row, options); s.betterThan(best) {
				best = s
			}
			if tried++; best.required() == 2 || tried > maxTitleRows {
				break
			}
		}
		if best != nil && best.required() == 2 {
			break
		}
	}
	switch {
	case unreadable != nil && (best == nil || best.required() == 0):
		return nil, unreadable
	case best == nil:
		return nil, errors.New("the file is empty")
	default:
		return best, best.check(options)
	}
}

func newSheet(text string, separator rune, header row, options Options) *sheet {
	s := &sheet{text: text, separator: separator, headerRow: header.number, width: len(header.cells), indexes: map[Column]int{}, named: options.Headers}
	for i := range header.cells {
		if cell := header.cell(i); cell != "" {
			s.headers = append(append(s.headers, make([]string, i-len(s.headers))...), cell)
		}
	}
	for _, header := range s.headers {
		s.keys = append(s.keys, keyOf(header))
	}
	s.layout = s.findLayout()
	for _, column := range Columns {
		if index := s.find(column, options.Currency); index >= 0 {
			s.indexes[column] = index
		}
	}
	return s
}

// find is -1 for a column that the file lacks.
func (s *sheet) find(column Column, currency string) int {
	if header, named := s.named[column]; named {
		if header == "" {
			return -1
		}
		if index := slices.Index(s.headers, header); index >= 0 || keyOf(header) == "" {
			return index
		}
		return s.indexOf(keyOf(header))
	}
	switch keys := knownHeaders[column]; {
	case column == ID && s.layout != plain:
		return s.indexOf("sku", "variantsku") // Their column ID is a row's number in the shop's database.
	case column == Price:
		return s.indexOf(append(slices.Clip(keys), "price"+strings.ToLower(currency))...)
	default:
		return s.indexOf(keys...)
	}
}

// indexOf finds the first of some keys that a header has, or returns -1.
func (s *sheet) indexOf(keys ...string) int {
	for _, key := range keys {
		if index := slices.Index(s.keys, key); index >= 0 {
			return index
		}
	}
	return -1
}

func (s *sheet) has(column Column) bool {
	_, found := s.indexes[column]
	return found
}

// index is -1 for a column that the file lacks.
func (s *sheet) index(column Column) int {
	if index, found := s.indexes[column]; found {
		return index
	}
	return -1
}

func (s *sheet) header(column Column) string { return s.headers[s.indexes[column]] }

// required counts how many of the columns id and stock the row has.
func (s *sheet) required() (count int) {
	for _, column := range []Column{ID, Stock} {
		if s.has(column) {
			count++
		}
	}
	return count
}

// betterThan also ranks the rows that are no header, so that the error quotes the likeliest.
func (s *sheet) betterThan(other *sheet) bool {
	if other == nil || s.required() != other.required() {
		return other == nil || s.required() > other.required()
	}
	return len(s.headers) > len(other.headers)
}

func (s *sheet) check(options Options) error {
	for _, column := range Columns {
		header, named := s.named[column]
		switch required := column == ID || column == Stock; {
		case !required && options.Restocked != nil:
		case s.has(column):
			if err := s.checkOnlyOne(column); err != nil {
				return err
			}
		case named && header != "":
			return s.lacks(fmt.Sprintf("no column has the header %.80q", header))
		case required:
			return s.lacks(fmt.Sprintf("no column is known to be %[1]s; name one as %[1]s=HEADER", column))
		}
	}
	if s.index(ID) == s.index(Stock) {
		return fmt.Errorf("the column %.80q cannot be both id and stock", s.header(ID))
	}
	s.findShopColumns()
	return nil
}

// checkOnlyOne lets a header that was named exactly stand beside one that is only like it.
func (s *sheet) checkOnlyOne(column Column) error {
	index, exact := s.indexes[column], s.named[column] == s.header(column)
	for other, key := range s.keys {
		if other != index && key == s.keys[index] && (!exact || s.headers[other] == s.headers[index]) {
			return fmt.Errorf("row %d: the columns %s and %s could both be %s; rename one", s.headerRow, letters(index), letters(other), column)
		}
	}
	return nil
}

func (s *sheet) lacks(cause string) error {
	if all := strings.Join(s.headers, ""); !utf8.ValidString(all) || strings.ContainsRune(all, 0) {
		return fmt.Errorf("row %d is not UTF-8, and %s; save the file as CSV UTF-8", s.headerRow, cause)
	}
	return fmt.Errorf("%s (row %d has %s)", cause, s.headerRow, listHeaders(s.headers))
}

// otherHeaders are those of none of some columns.
func (s *sheet) otherHeaders(columns []Column) (others []string) {
	for index, header := range s.headers {
		if header != "" && !slices.ContainsFunc(columns, func(c Column) bool { return s.index(c) == index }) {
			others = append(others, header)
		}
	}
	return others
}

// rows yields those below the header.
func (s *sheet) rows(yield func(row) bool) {
	for row := range records(s.text, s.separator) {
		if row.number > s.headerRow && !yield(row) {
			return
		}
	}
}

func (s *sheet) allRowsAreWider() bool {
	for row := range s.rows {
		if len(row.cells) <= s.width {
			return false
		}
	}
	return true
}

// letters names a column as a spreadsheet does: A, Z, AA.
func letters(index int) (name string) {
	const alphabet = 26
	for ; index >= 0; index = index/alphabet - 1 {
		name = string(rune('A'+index%alphabet)) + name
	}
	return name
}
