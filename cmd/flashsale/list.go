package main

import (
	"context"
	"encoding/csv"
	"errors"
	"io"
	"os"
	"time"

	"flashsale/gateway/client"
	"flashsale/internal/domain"
	"flashsale/projections/export"
)

// listFlags are for the commands that list rows. They have no variables: those of events and sale create mean other things.
type listFlags struct {
	Limit  *int   `env:"-" placeholder:"N" help:"The most to list; 0 is all. Without it, 100, or all in CSV."`
	Format string `env:"-" enum:"table,json,csv," default:"" placeholder:"FORMAT" help:"table, json or csv. CSV is safe to open in a spreadsheet."`
	Excel  bool   `env:"-" help:"Write CSV that Excel opens rightly: with a byte-order mark, and ids that keep their digits."`
	Output string `env:"-" short:"o" placeholder:"FILE" help:"Write CSV to a file, which appears only once it is complete."`
	jsonFlag
}

// filter is a flag that narrows a list. An empty one is refused: a script whose variable is unset would get everybody's rows.
type filter string

func (f *filter) UnmarshalText(text []byte) error {
	if *f = filter(text); len(text) == 0 {
		return errors.New("it is empty; to list all, leave the flag out")
	}
	return nil
}

// repeatedFilter is a filter that may be given several times.
type repeatedFilter []string

func (r *repeatedFilter) UnmarshalText(text []byte) error {
	*r = append(*r, string(text))
	return new(filter).UnmarshalText(text)
}

// listing is how to read and show one kind of row.
type listing[Row any] struct {
	noun     string
	readPage func(ctx context.Context, cursor string, limit int) (rows []Row, next string, err error)
	describe func(*page, []Row)
	columns  []column[Row]
}

func (l listing[Row]) print(ctx context.Context, flags listFlags) error {
	const usualLimit = 100
	asCSV, limit := flags.Format == "csv" || flags.Excel || flags.Output != "", usualLimit
	if flags.Limit != nil {
		limit = *flags.Limit
	} else if asCSV {
		limit = 0
	}
	switch {
	case limit < 0:
		return errors.New("--limit must be 0, for all, or more")
	case flags.Excel && flags.Format != "" && flags.Format != "csv":
		return errors.New("--excel is for CSV, not " + flags.Format)
	case flags.Output != "" && flags.Format != "" && flags.Format != "csv":
		return errors.New("--output is for CSV, not " + flags.Format)
	case asCSV:
		return l.export(ctx, limit, flags)
	}
	all := []Row{}
	err := l.eachPage(ctx, limit, func(rows []Row) error {
		all = append(all, rows...)
		return nil
	})
	if err != nil {
		return err
	}
	return printResult(jsonFlag{flags.Format == "json" || flags.Format == "" && flags.JSON}, all, l.describe)
}

func (l listing[Row]) export(ctx context.Context, limit int, flags listFlags) error {
	out, err := openOutput(flags.Output, false)
	if err != nil {
		return err
	}
	defer out.discard()
	if err := l.eachPage(ctx, limit, newSheet(out.file, l.columns, flags.Excel).write); err != nil {
		return err
	}
	return out.keep()
}

// eachPage visits at most limit rows, or all if that is 0.
func (l listing[Row]) eachPage(ctx context.Context, limit int, visit func([]Row) error) error {
	cursor, read := "", 0
	for {
		size, next := client.LargestPage, ""
		if limit > 0 {
			size = min(size, limit-read)
		}
		rows, err := persist(ctx, func(ctx context.Context) (rows []Row, err error) {
			rows, next, err = l.readPage(ctx, cursor, size)
			return rows, err
		})
		if err == nil {
			err = visit(rows)
		}
		if err != nil || next == "" {
			return err
		}
		cursor, read = next, read+len(rows)
		if limit > 0 && read >= limit {
			note("These are the first %s; --limit=0 lists all.", counted(int64(read), l.noun))
			return nil
		}
	}
}

// column is one column of CSV. Its cells are guarded as text, unless they are figures of our own.
type column[Row any] struct {
	name     string
	cell     func(Row) string
	isFigure bool
}

func textColumn[Row any](name string, text func(Row) string) column[Row] {
	return column[Row]{name: name, cell: text}
}

func numberColumn[Row any](name string, number func(Row) *int64) column[Row] {
	return column[Row]{name, func(row Row) string { return digitsOf(number(row)) }, true}
}

func timeColumn[Row any](name string, at func(Row) time.Time) column[Row] {
	return column[Row]{name, func(row Row) string {
		if at(row).IsZero() {
			return ""
		}
		return instant(at(row))
	}, true}
}

// moneyColumn holds 179.99. It is empty without a currency, so that one column never mixes two units.
func moneyColumn[Row any](name string, money func(Row) (units *int64, currency string)) column[Row] {
	return column[Row]{name, func(row Row) string {
		units, currency := money(row)
		if units == nil || currency == "" {
			return ""
		}
		return domain.FormatMoney(digitsOf(units), currency)
	}, true}
}

// sheet writes CSV a page at a time. The heading waits for the first page, so a refused list prints nothing.
type sheet[Row any] struct {
	out     *csv.Writer
	columns []column[Row]
	guard   func(string) string
	heading []string
}

func newSheet[Row any](file *os.File, columns []column[Row], excel bool) *sheet[Row] {
	var out io.Writer = file
	if isTerminal(file) {
		out = &plainLines{out: out}
	}
	s := &sheet[Row]{out: csv.NewWriter(out), columns: columns, guard: export.SafeText}
	for _, c := range columns {
		s.heading = append(s.heading, c.name)
	}
	if excel {
		// Without a byte-order mark, Excel reads the file in the system's code page.
		s.heading[0], s.guard = "\uFEFF"+s.heading[0], export.ExcelText
	}
	return s
}

func (s *sheet[Row]) write(rows []Row) error {
	var records [][]string
	if s.heading != nil {
		records, s.heading = append(records, s.heading), nil
	}
	for _, row := range rows {
		record := make([]string, len(s.columns))
		for i, c := range s.columns {
			if record[i] = c.cell(row); !c.isFigure {
				record[i] = s.guard(record[i])
			}
		}
		records = append(records, record)
	}
	return s.out.WriteAll(records)
}
