package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"flashsale/gateway/api"
	"flashsale/gateway/client"
	"flashsale/gateway/itemfile"
)

// itemFileFlags say how to read --items-file.
type itemFileFlags struct {
	Column      []string `env:"-" sep:"none" placeholder:"id=HEADER" help:"With --items-file: the header of the column id, stock, name, price or per_user_limit. Repeat it for more."`
	SkipBadRows bool     `env:"-" help:"With --items-file: go on without the rows that cannot be read."`
	Preview     bool     `env:"-" aliases:"dry-run" help:"With --items-file: show all that was read, and change nothing."`
}

// itemsShown keeps what was read within a screen, unless --preview asks for all.
const itemsShown = 5

// checkUnused is for a command without --items-file. Above all, --preview must not be ignored.
func (f itemFileFlags) checkUnused() error {
	if len(f.Column) > 0 || f.SkipBadRows || f.Preview {
		return errors.New("--column, --skip-bad-rows and --preview need --items-file")
	}
	return nil
}

// listedFile is a file whose items are as the command's flags have left them.
type listedFile struct {
	client.ItemFile
	Items []listedItem `json:"items"`
}

// listedItem adds the window, which only flags can give.
type listedItem struct {
	client.FileItem
	StartsAt *time.Time `json:"starts_at,omitzero"`
	EndsAt   *time.Time `json:"ends_at,omitzero"`
}

func (l listedItem) item() client.Item {
	return client.Item{ID: l.ID, Stock: l.Stock, Name: l.Name, Price: l.Price, PerUserLimit: l.PerUserLimit, StartsAt: l.StartsAt, EndsAt: l.EndsAt}
}

func (l listedFile) items() (items []client.Item) {
	for _, listed := range l.Items {
		items = append(items, listed.item())
	}
	return items
}

// listFile lets applyFlags, if there is one, change the file's items.
func listFile(read client.ItemFile, applyFlags func([]client.Item) error) (listedFile, error) {
	file := listedFile{read, make([]listedItem, len(read.Items))}
	for i, item := range read.Items {
		file.Items[i].FileItem = item
	}
	if applyFlags == nil {
		return file, nil
	}
	items := file.items()
	err := applyFlags(items)
	for i, item := range items {
		l := &file.Items[i]
		l.Name, l.Price, l.PerUserLimit, l.StartsAt, l.EndsAt = item.Name, item.Price, item.PerUserLimit, item.StartsAt, item.EndsAt
	}
	return file, err
}

// readFile has the node read a file.
func (f itemFileFlags) readFile(ctx context.Context, sale oneSale, path string, query client.ItemFileQuery) (client.ItemFile, error) {
	text, err := readItemFile(path)
	if err != nil {
		return client.ItemFile{}, err
	}
	query.Columns = f.Column
	read, err := persist(ctx, func(ctx context.Context) (client.ItemFile, error) {
		return sale.client().ReadItemFile(ctx, text, query)
	})
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Code == "invalid_request" {
		return read, fmt.Errorf("%s: %s", path, inFlags.Replace(problem.Detail))
	}
	return read, err
}

// refuseUnpriced makes a bad row of each item whose price is empty, and that no flag gives one.
func refuseUnpriced(file *client.ItemFile, flags []itemPriceFlag) {
	header, hasPrices := file.Columns[string(itemfile.Price)]
	if !hasPrices {
		return
	}
	file.Items = slices.DeleteFunc(file.Items, func(item client.FileItem) bool {
		unpriced := item.Price == nil && !slices.ContainsFunc(flags, func(flag itemPriceFlag) bool { return flag.id == item.ID })
		if unpriced {
			file.BadRows = append(file.BadRows, api.BadRow{Row: item.Row, Detail: header + ": it is empty, and neither --price nor --item-price gives one"})
		}
		return unpriced
	})
	slices.SortFunc(file.BadRows, func(a, b api.BadRow) int { return cmp.Compare(a.Row, b.Row) })
}

// review shows a file's items as applyFlags leaves them. It fails for bad rows, unless they are to be skipped.
func (f itemFileFlags) review(
	sale oneSale, path string, read client.ItemFile, currency string, applyFlags func([]client.Item) error,
) (items []client.Item, err error) {
	// A flag may name an item that is missing for a bad row, so the rows are shown first.
	file, flagErr := listFile(read, applyFlags)
	describe := func(p *page, file listedFile) { f.describe(p, file, strings.ToUpper(currency)) }
	if f.Preview {
		err = printResult(sale.jsonFlag, file, describe)
	} else {
		var p page
		describe(&p, file)
		err = p.writeTo(os.Stderr)
	}
	switch bad := counted(int64(len(file.BadRows)), "bad row"); {
	case len(file.Items) == 0:
		return nil, fmt.Errorf("%s has %s and no other, so nothing was changed", path, bad)
	case len(file.BadRows) > 0 && !f.SkipBadRows:
		return nil, fmt.Errorf("%s has %s, so nothing was changed; correct the file, or add --skip-bad-rows", path, bad)
	default:
		return file.items(), cmp.Or(flagErr, err)
	}
}

// inFlags rewords the node's advice for the command line.
var inFlags = strings.NewReplacer("name one as ", "name one with --column ", "give one, or", "give --currency, or", "by naming it as ", "with --column ")

// readItemFile reads stdin for "-".
func readItemFile(path string) (text []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	text, err = io.ReadAll(io.LimitReader(file, itemfile.MaxBytes+1))
	if len(text) > itemfile.MaxBytes {
		return nil, fmt.Errorf("%s is over %d MiB, which is the most; leave out the columns that are not read", path, itemfile.MaxBytes>>20)
	}
	return text, err
}

func (f itemFileFlags) describe(p *page, file listedFile, currency string) {
	var units int64
	for _, item := range file.Items {
		units += item.Stock
	}
	var columns []string
	for _, column := range itemfile.Columns {
		if header, read := file.Columns[string(column)]; read {
			columns = append(columns, fmt.Sprintf("%s from %q", column, header))
		}
	}
	p.row(say("Read %s with %s: %s.", counted(int64(len(file.Items)), "item"), counted(units, "unit"), strings.Join(columns, ", ")))
	for _, note := range file.Notes {
		p.row(note)
	}
	shown := file.Items
	if !f.Preview {
		shown = shown[:min(len(shown), itemsShown)]
	}
	if len(shown) > 0 {
		p.row()
		describeFileItems(p, file, shown, currency)
	}
	if rest := len(file.Items) - len(shown); rest > 0 {
		p.row(say("and %d more, which --preview lists", rest))
	}
	p.row()
	for _, bad := range file.BadRows {
		p.row(fmt.Sprintf("row %d: %s", bad.Row, bad.Detail))
	}
}

func describeFileItems(p *page, file listedFile, items []listedItem, currency string) {
	var priced, named bool
	for _, item := range items {
		priced, named = priced || item.Price != nil, named || item.Name != ""
	}
	own := ownTermColumnsOf(file.items())
	cells := func(row, id, stock, price string, ownTerms []string, name string) {
		p.row(slices.Concat([]string{row, id, stock}, cellIf(priced, price), ownTerms, cellIf(named, name))...)
	}
	cells("ROW", "ITEM", "UNITS", "PRICE", own.cells("PER USER", "STARTS", "ENDS"), "NAME")
	for _, item := range items {
		cells(fmt.Sprint(item.Row), item.ID, count(item.Stock), describeMoney(item.Price, currency), own.of(item.item()), item.Name)
	}
}

// itemFlag is ID=UNITS.
type itemFlag client.Item

var (
	// severalItems is what comes before the last = in S=5,M=5.
	severalItems = regexp.MustCompile(`=\s*\d+[,;\s]+\S`)
	// measure is how an id such as size=9,wide begins. Nobody means 9 units of an item called size.
	measure = regexp.MustCompile(`(?i)^(size|width|length|waist|pack)=`)
)

func (f *itemFlag) UnmarshalText(text []byte) error {
	id, units, ok := cutUnits(string(text))
	if !ok {
		return fmt.Errorf("%q is not ID=UNITS, such as \"US 9.5=40\"", text)
	}
	if severalItems.MatchString(measure.ReplaceAllString(id, "")) {
		quoted := splitQuoted(id, ',')
		if !strings.HasPrefix(id, `"`) || len(quoted) != 1 {
			return fmt.Errorf("%q looks like several items: repeat --item for each, or put double quotes around the id if it is one", text)
		}
		id = quoted[0]
	}
	*f = itemFlag{ID: id, Stock: units}
	return nil
}
