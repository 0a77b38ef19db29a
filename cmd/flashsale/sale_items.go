package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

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

// readItems has the node read a file, and shows what it found. It fails for bad rows, unless they are to be skipped.
func (f itemFileFlags) readItems(ctx context.Context, sale oneSale, path string, query client.ItemFileQuery) (client.ItemFile, error) {
	text, err := readItemFile(path)
	if err != nil {
		return client.ItemFile{}, err
	}
	query.Columns = f.Column
	file, err := persist(ctx, func(ctx context.Context) (client.ItemFile, error) {
		return sale.client().ReadItemFile(ctx, text, query)
	})
	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Code == "invalid_request" {
		return file, fmt.Errorf("%s: %s", path, inFlags.Replace(problem.Detail))
	} else if err != nil {
		return file, err
	}
	describe := func(p *page, file client.ItemFile) { f.describe(p, file, strings.ToUpper(query.Currency)) }
	if f.Preview {
		err = printResult(sale.jsonFlag, file, describe)
	} else {
		var p page
		describe(&p, file)
		err = p.writeTo(os.Stderr)
	}
	switch bad := counted(int64(len(file.BadRows)), "bad row"); {
	case len(file.Items) == 0:
		return file, fmt.Errorf("%s has %s and no other, so nothing was changed", path, bad)
	case len(file.BadRows) > 0 && !f.SkipBadRows:
		return file, fmt.Errorf("%s has %s, so nothing was changed; correct the file, or add --skip-bad-rows", path, bad)
	default:
		return file, err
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

func (f itemFileFlags) describe(p *page, file client.ItemFile, currency string) {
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

func describeFileItems(p *page, file client.ItemFile, items []client.FileItem, currency string) {
	has := func(column itemfile.Column) bool { return file.Columns[string(column)] != "" }
	cells := func(row, id, stock, price, limit, name string) {
		p.row(slices.Concat([]string{row, id, stock}, cellIf(has(itemfile.Price), price), cellIf(has(itemfile.PerUserLimit), limit), cellIf(has(itemfile.Name), name))...)
	}
	cells("ROW", "ITEM", "UNITS", "PRICE", "PER USER", "NAME")
	for _, item := range items {
		limit := ""
		if item.PerUserLimit > 0 {
			limit = count(item.PerUserLimit)
		}
		cells(fmt.Sprint(item.Row), item.ID, count(item.Stock), describeMoney(item.Price, currency), limit, item.Name)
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
