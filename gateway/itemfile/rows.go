package itemfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"flashsale/gateway/api"
	"flashsale/internal/domain"
)

// reader turns a sheet's rows into items and bad rows.
type reader struct {
	sheet   *sheet
	options Options
	used    []Column
	numbers numbers
	// allRowsAreWider than the header reads the whole file, so it is called only when that matters.
	allRowsAreWider func() bool
	file            api.ItemFile

	// faults are those of the row that is being read.
	faults []string
	// seen has the first row of each id.
	seen      map[string]*sighting
	inventory inventory
	// titles are by handle, since Shopify writes a title in a product's first row only.
	titles map[string]string
	// restocked has the sale's ids, by their appearance.
	restocked map[string][]string

	units      int64
	passedOver int
}

type sighting struct {
	// key is the id as it is compared.
	key string
	row int
	// item is an index in the file's items, or -1 while every row of this id has been bad.
	item    int
	variant variantKey
	// locations counts the item's rows in an inventory, bad ones included.
	locations int
	// summed counts the rows that were added to the item. partial is set if one of its locations is a bad row.
	summed  int
	partial bool
}

func newReader(s *sheet, options Options) *reader {
	r := &reader{
		sheet: s, options: options, used: slices.Clone(Columns),
		numbers:         newNumbers(options.Currency, sync.OnceValue(func() byte { return decimalMarkOf(s, options.Currency) })),
		allRowsAreWider: sync.OnceValue(s.allRowsAreWider),
		file:            api.ItemFile{Layout: string(s.layout), Columns: map[string]string{}},
		seen:            map[string]*sighting{}, titles: map[string]string{}, restocked: map[string][]string{},
		inventory: newInventory(),
	}
	for _, id := range options.Restocked {
		appearance := domain.Appearance(id)
		r.restocked[appearance] = append(r.restocked[appearance], id)
	}
	return r
}

func (r *reader) uses(column Column) bool {
	return r.sheet.has(column) && slices.Contains(r.used, column)
}

// blame notes what is wrong with a cell, if anything.
func (r *reader) blame(row row, index int, err error) {
	if err != nil {
		r.faults = append(r.faults, fmt.Sprintf("%.60s (%s%d): %v", r.sheet.headers[index], letters(index), row.number, err))
	}
}

func (r *reader) take(row row) {
	r.faults = r.faults[:0]
	switch {
	case row.err != nil:
		r.faults = append(r.faults, row.err.Error())
		r.noteShiftedRow(row)
	case r.overflows(row):
		r.faults = append(r.faults, fmt.Sprintf("it has more cells than the header; put quotes around a cell that holds a %q", r.sheet.separator))
		r.noteShiftedRow(row)
	case r.swallowsRows(row):
		r.blame(row, r.sheet.index(Name), errSwallowed)
		r.noteShiftedRow(row)
	case r.sheet.sellsNothing(row), r.isTotal(row):
		r.passedOver++
	case r.mayBeTotal(row):
		r.blame(row, r.sheet.index(ID), fmt.Errorf("%.40q looks like a row of totals, since its stock is the sum of the rows above it", row.cell(r.sheet.index(ID))))
	default:
		r.takeItem(row)
	}
	if len(r.faults) > 0 {
		r.file.BadRows = append(r.file.BadRows, api.BadRow{Row: row.number, Detail: strings.Join(r.faults, "; ")})
	}
}

// overflows reports whether a row has a separator too many. If only an empty cell was pushed out, the sign of that is
// a number that seems to go on in the next cell, as in 19,99. Some programs end every row with a separator, though.
func (r *reader) overflows(row row) bool {
	s := r.sheet
	if slices.ContainsFunc(row.cells[min(len(s.headers), len(row.cells)):], isFilled) {
		return true
	}
	split := func(column Column) bool {
		return s.has(column) && splitNumber.MatchString(row.cell(s.index(column))+","+row.cell(s.index(column)+1))
	}
	return len(row.cells) > s.width && s.separator == ',' && (split(Stock) || split(Price)) && !r.allRowsAreWider()
}

// swallowsRows reports whether a name has a line break and a whole row's separators. That comes of a quote that was left
// open until a later row's inch mark, which is valid CSV.
func (r *reader) swallowsRows(row row) bool {
	name := row.cell(r.sheet.index(Name))
	return strings.Contains(name, "\n") && strings.Count(name, string(r.sheet.separator)) >= len(row.cells)-1
}

func (r *reader) takeItem(row row) {
	s := r.sheet
	item := api.FileItem{Row: row.number}
	var idErr, err error
	item.ID, idErr = r.id(row)
	r.blame(row, s.index(ID), idErr)
	item.Stock, err = r.stock(row)
	r.blame(row, s.index(Stock), err)
	r.units += item.Stock
	if r.uses(Name) {
		item.Name, err = r.name(row)
		r.blame(row, s.index(Name), err)
	}
	if r.uses(Price) {
		index := r.priceIndex(row)
		item.Price, err = r.price(s.cell(row, index))
		r.blame(row, index, err)
	}
	if text := s.cell(row, s.index(PerUserLimit)); text != "" && r.uses(PerUserLimit) {
		item.PerUserLimit, err = r.numbers.count(text)
		r.blame(row, s.index(PerUserLimit), err)
	}
	if idErr == nil {
		r.add(row, item)
	} else {
		r.noteStray(s.variantKey(row), row.cell(s.shop.location))
	}
}

// add takes a row with a sound id, whose other cells may be at fault.
func (r *reader) add(row row, item api.FileItem) {
	s := r.sheet
	first, err := r.sight(row, item.ID)
	if err != nil {
		r.blame(row, s.index(ID), err)
		return
	}
	switch {
	case len(r.faults) > 0:
	case first.item < 0:
		first.item, r.file.Items = len(r.file.Items), append(r.file.Items, item)
	case r.file.Items[first.item].Stock+item.Stock > domain.MaxStock:
		r.blame(row, s.index(Stock), fmt.Errorf("its locations add up to more than %d", domain.MaxStock))
	default:
		r.file.Items[first.item].Stock += item.Stock
		first.summed++
	}
	if len(r.faults) > 0 && s.hasLocations() {
		first.partial = true
		r.faults = append(r.faults, describeLeftOut(item.ID, 0))
	}
}

// sight finds or begins the item that a row belongs to. Only the locations of one variant may share an id.
func (r *reader) sight(row row, id string) (*sighting, error) {
	key, variant, location := id, r.sheet.variantKey(row), row.cell(r.sheet.shop.location)
	if r.options.Restocked == nil {
		key = domain.Appearance(id)
	}
	first := r.seen[key]
	if first == nil {
		if other := r.underAnotherID(variant, location); other != nil {
			r.noteStray(variant, location)
			return nil, fmt.Errorf("%q differs from the id of row %d, which has the same handle and options", id, other.row)
		}
		first = &sighting{key: key, row: row.number, item: -1, variant: variant}
		r.seen[key] = first
	} else if misplaced := location == "" || variant != first.variant; misplaced || r.inventory.has(first, location) {
		if misplaced {
			r.noteStray(variant, location)
		}
		return nil, fmt.Errorf("%q repeats the id of row %d", id, first.row)
	}
	if r.sheet.hasLocations() {
		r.inventory.count(first, location)
	}
	return first, nil
}

var (
	errEmpty    = errors.New("it is empty")
	errEncoding = errors.New("it is not UTF-8, or has lost a character; save the file as CSV UTF-8")
	errControl  = errors.New("it has a control character, such as a line break")

	errSwallowed = errors.New("its quote is closed only on a later line, so it seems to have taken in the rows up to there")

	// rounded is what a spreadsheet makes of a barcode, and formulaError of a formula that failed.
	rounded      = regexp.MustCompile(`^\d([.,]\d+E\+\d+|E\+\d\d)$`)
	formulaError = regexp.MustCompile(`^#(N/A|(REF|VALUE|NUM|NULL|DIV/0|ERROR|SPILL)!|NAME\?)$`)
	splitNumber  = regexp.MustCompile(`^\d+,\d{1,3}$`)
	// totalLabels are the keys of what stands beside a sum below a table.
	totalLabels = []string{
		"total", "totals", "subtotal", "grandtotal", "sum", "summe", "gesamt", "gesamtsumme", "insgesamt", "totaal", "totale", "totaux", "somme", "suma",
	}
)

// checkText is for ids and names.
func checkText(text string, maxBytes int) error {
	switch {
	case strings.ContainsRune(text, utf8.RuneError): // That also finds bytes that are not UTF-8.
		return errEncoding
	case strings.ContainsFunc(text, unicode.IsControl):
		return errControl
	case formulaError.MatchString(text):
		return fmt.Errorf("%s is a spreadsheet's error", text)
	case len(text) > maxBytes:
		return fmt.Errorf("it is %d bytes long, and the most is %d", len(text), maxBytes)
	default:
		return nil
	}
}

func isTotalLabel(text string) bool {
	const longest = 16
	return len(text) <= longest && slices.Contains(totalLabels, keyOf(text))
}

// labelsTotal looks at the other cells only in a row without an id.
func (r *reader) labelsTotal(row row) bool {
	isLabel := func(text string) bool { return isTotalLabel(text) && r.restocked[domain.Appearance(text)] == nil }
	id := row.cell(r.sheet.index(ID))
	return r.units > 0 && (isLabel(id) || id == "" && slices.ContainsFunc(row.cells, isLabel))
}

// isTotal reports whether a row says that it is the sum of those above it, and is.
func (r *reader) isTotal(row row) bool { return r.labelsTotal(row) && r.hasSum(row) }

func (r *reader) hasSum(row row) bool {
	units, err := r.stock(row)
	return err == nil && units > 0 && units == r.units
}

// mayBeTotal is for a label such as "Total stock", which could also be an item's id.
func (r *reader) mayBeTotal(row row) bool {
	id := row.cell(r.sheet.index(ID))
	words := strings.Fields(id)
	if len(words) < 2 || len(r.seen) < 2 || !slices.ContainsFunc(words, isTotalLabel) || r.restocked[domain.Appearance(id)] != nil {
		return false
	}
	return r.hasSum(row)
}

func (r *reader) id(row row) (string, error) {
	s := r.sheet
	id := s.cell(row, s.index(ID))
	if s.idsAreHandles() && id != "" {
		id = strings.Join(append([]string{id}, s.variant(row)...), "/")
	}
	id = norm.NFC.String(id)
	switch err := checkText(id, domain.MaxItemIDBytes); {
	case err != nil:
		return "", err
	case domain.Appearance(id) == "":
		return "", errEmpty
	case rounded.MatchString(id):
		return "", fmt.Errorf("%s is a long number that a spreadsheet has rounded; format the column as text, and enter it again", id)
	case r.labelsTotal(row):
		return "", fmt.Errorf("%q looks like a row of totals, and is not the sum of the rows above it", id)
	case r.options.Restocked != nil:
		return r.idInSale(id, row.cells[s.index(ID)])
	case strings.TrimSpace(domain.Visible(id)) != domain.Visible(id):
		return "", fmt.Errorf("%q has space around it", id)
	default:
		return id, nil
	}
}

// idInSale goes by appearance. Only a sale that is older than the rule against them has ids that look alike.
func (r *reader) idInSale(id, untrimmed string) (string, error) {
	switch alike := r.restocked[domain.Appearance(id)]; {
	case len(alike) == 0:
		return "", fmt.Errorf("the sale has no item %q", id)
	case len(alike) == 1:
		return alike[0], nil
	case slices.Contains(alike, untrimmed):
		return untrimmed, nil
	default:
		return "", fmt.Errorf("%+q could be the sale's item %+q or %+q", untrimmed, alike[0], alike[1])
	}
}

func (r *reader) stock(row row) (int64, error) {
	s := r.sheet
	switch text := s.cell(row, s.index(Stock)); {
	case s.layout == shopify && strings.EqualFold(text, "not stocked"):
		return 0, nil
	case s.isOfType(row, "variable"), s.layout == wooCommerce && strings.EqualFold(text, "parent"):
		return 0, errors.New("the product's variations share one count; give each variation a count of its own")
	case text == "" && s.layout != plain:
		return 0, errors.New("it is empty, as it is for a product whose stock the shop does not track")
	case text == "":
		return 0, errEmpty
	default:
		return r.numbers.count(text)
	}
}

func (r *reader) name(row row) (string, error) {
	s := r.sheet
	name := s.cell(row, s.index(Name))
	if handle := row.cell(s.shop.handle); handle != "" {
		name = cmp.Or(name, r.titles[handle])
		r.titles[handle] = name
	}
	if variant := s.variant(row); len(variant) > 0 {
		name = strings.TrimPrefix(name+" - "+strings.Join(variant, " / "), " - ")
	}
	name = norm.NFC.String(strings.Join(strings.Fields(name), " "))
	return name, checkText(name, domain.MaxNameBytes)
}

func (r *reader) price(text string) (*int64, error) {
	switch {
	case text != "":
		price, err := r.numbers.price(text)
		return &price, err
	case r.options.SaleHasPrice:
		return nil, nil
	default:
		return nil, errors.New("it is empty, and the sale has no price of its own")
	}
}
