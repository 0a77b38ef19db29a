package itemfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"flashsale/internal/domain"
)

// maxRowBytes keeps a row of nothing but separators from taking forty times its size in memory.
const maxRowBytes = 1 << 20

var (
	errWorkbook  = errors.New("the file is a workbook or an archive, not CSV; save the sheet as CSV UTF-8")
	errLongRow   = fmt.Errorf("it is over %d bytes long, or a quote in it is never closed", maxRowBytes)
	errOpenQuote = errors.New("a quote in it is not closed, so the rows that follow cannot be told apart")
	errBadQuote  = errors.New("a quoted cell has a stray quote, or text after its closing quote")
)

// decode goes by the byte-order mark. Without one the bytes stay as they are, and each cell that is read must be UTF-8.
func decode(file []byte) (string, error) {
	if bytes.HasPrefix(file, []byte("PK\x03\x04")) || bytes.HasPrefix(file, []byte("\xd0\xcf\x11\xe0")) {
		return "", errWorkbook
	}
	text, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), file)
	// Excel's "CSV (Macintosh)" ends its lines with a bare CR.
	return strings.ReplaceAll(strings.ReplaceAll(string(text), "\r\n", "\n"), "\r", "\n"), err
}

// row is one record that is not blank. Its number is the one that a spreadsheet shows.
type row struct {
	number int
	// cells are valid until the next row is read.
	cells []string
	err   error
	// fatal is set if the rows after err cannot be trusted.
	fatal bool
}

// cell is empty for an index that the row lacks.
func (r row) cell(index int) string {
	if index < 0 || index >= len(r.cells) {
		return ""
	}
	text := trim(r.cells[index])
	// Exports write ="007" so that a spreadsheet keeps the zeros.
	if quoted, isFormula := strings.CutPrefix(text, `="`); isFormula {
		if inner, rest, closed := strings.Cut(quoted, `"`); closed && rest == "" {
			return trim(inner)
		}
	}
	return text
}

func trim(text string) string {
	text = strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || domain.IsInvisible(r) })
	// A variation selector belongs to the emoji before it.
	return strings.TrimRightFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
}

func isFilled(cell string) bool { return trim(cell) != "" }

// tabStandIn is ASCII's unit separator. The CSV reader would trim a tab as padding, so it is given this in its place.
const tabStandIn = '\x1f'

// swapTabs is its own inverse, and leaves bytes that are not UTF-8 as they are.
var swapTabs = strings.NewReplacer("\t", string(tabStandIn), string(tabStandIn), "\t")

// csvReader allows padding before a quoted cell, with any separator.
type csvReader struct{ *csv.Reader }

func newCSVReader(source io.Reader, separator rune) csvReader {
	if separator == '\t' {
		source, separator = tabSwapper{source}, tabStandIn
	}
	reader := csv.NewReader(source)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord, reader.TrimLeadingSpace = separator, -1, true, true
	return csvReader{reader}
}

func (r csvReader) Read() ([]string, error) {
	cells, err := r.Reader.Read()
	if r.Comma == tabStandIn {
		for i, cell := range cells {
			cells[i] = swapTabs.Replace(cell)
		}
	}
	return cells, err
}

type tabSwapper struct{ source io.Reader }

func (s tabSwapper) Read(into []byte) (int, error) {
	n, err := s.source.Read(into)
	copy(into, swapTabs.Replace(string(into[:n])))
	return n, err
}

func records(text string, separator rune) iter.Seq[row] {
	return func(yield func(row) bool) {
		source := &rowLimit{text: text}
		reader := newCSVReader(source, separator)
		for number := 1; ; number++ {
			source.rowStart = int(reader.InputOffset())
			cells, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			raw := text[source.rowStart:reader.InputOffset()]
			record := strings.TrimLeft(raw, "\n") // The reader skips empty lines, which are rows too.
			number += len(raw) - len(record)
			r := row{number: number, cells: cells}
			if err != nil {
				r.explain(err, record, separator)
			}
			if (r.err != nil || slices.ContainsFunc(r.cells, isFilled)) && !yield(r) || r.fatal {
				return
			}
		}
	}
}

// explain says what the reader's error means for a row. A quote within an unquoted cell, as in TV 55", is plain text.
func (r *row) explain(err error, record string, separator rune) {
	switch line := strings.TrimSuffix(record, "\n"); {
	case errors.Is(err, errLongRow):
		r.err, r.fatal = errLongRow, true
	case strings.Contains(line, "\n"):
		r.err, r.fatal = errOpenQuote, true
	case errors.Is(err, csv.ErrBareQuote):
		lenient := newCSVReader(strings.NewReader(line+"\n"), separator)
		lenient.LazyQuotes = true
		// Only a quoted cell that is still open keeps the line's end. Its further lines would be taken for rows.
		if r.cells, r.err = lenient.Read(); r.err == nil && strings.HasSuffix(r.cells[len(r.cells)-1], "\n") {
			r.err, r.fatal = errOpenQuote, true
		}
	default:
		r.err = errBadQuote
	}
}

// rowLimit reads text, and fails once a row has grown too long.
type rowLimit struct {
	text           string
	read, rowStart int
}

func (l *rowLimit) Read(into []byte) (int, error) {
	switch {
	case l.read == len(l.text):
		return 0, io.EOF
	case l.read-l.rowStart > maxRowBytes:
		return 0, errLongRow
	}
	n := copy(into, l.text[l.read:])
	l.read += n
	return n, nil
}
