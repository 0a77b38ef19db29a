package export

import (
	"bufio"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"flashsale/events"
)

type csvWriter struct {
	out    *csv.Writer
	row    Row
	fields [columnCount]string
	headed bool
}

func newCSVWriter(out io.Writer) *csvWriter {
	return &csvWriter{out: csv.NewWriter(bufio.NewWriterSize(out, bufferBytes))}
}

func (w *csvWriter) Write(line []byte) error {
	if err := w.row.Parse(line); err != nil {
		return err
	}
	if err := w.head(); err != nil {
		return err
	}
	for c := range columnCount {
		w.fields[c] = w.field(c)
	}
	return w.out.Write(w.fields[:])
}

// head is put off until there is a row or a clean end, so that a refused export prints nothing.
func (w *csvWriter) head() error {
	if w.headed {
		return nil
	}
	w.headed = true
	for c, column := range columns {
		w.fields[c] = column.name
	}
	return w.out.Write(w.fields[:])
}

func (w *csvWriter) field(c Column) string {
	if !w.row.Has(c) {
		return ""
	}
	switch columns[c].kind {
	case integer:
		return strconv.FormatInt(w.row.Int(c), 10)
	case boolean:
		return strconv.FormatBool(w.row.Bool(c))
	case instant:
		return events.FormatTime(w.row.Time(c))
	default:
		return inert(w.row.Text(c))
	}
}

const (
	formulaSigns = "=+-@＝＋－＠"
	// cellBreaks begin a cell in a spreadsheet that splits on something other than commas, and so misses our quotes.
	cellBreaks = ";\t\r\n"
)

// inert puts an apostrophe wherever a spreadsheet might begin a cell and run it as a formula. An apostrophe in such
// a place gets one too, so dropping one at the start and one after each cell break always gives the original back.
func inert(text string) string {
	var guarded strings.Builder
	if first, _ := utf8.DecodeRuneInString(text); first == '\'' || blank(first) || runs(text) {
		guarded.WriteByte('\'')
	} else if !strings.ContainsAny(text, cellBreaks) {
		return text
	}
	for {
		end := strings.IndexAny(text, cellBreaks) + 1
		if end == 0 {
			return guarded.String() + text
		}
		guarded.WriteString(text[:end])
		if text = text[end:]; strings.HasPrefix(text, "'") || runs(text) {
			guarded.WriteByte('\'')
		}
	}
}

// runs reports whether a formula comes first, after the blanks and quotes that a spreadsheet may skip.
func runs(cell string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(cell, func(r rune) bool {
		return r == '"' || blank(r) && !strings.ContainsRune(cellBreaks, r)
	}))
	return strings.ContainsRune(formulaSigns, first)
}

func blank(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }

func (w *csvWriter) Flush() error {
	w.out.Flush()
	return w.out.Error()
}

func (w *csvWriter) Finish() error {
	if err := w.head(); err != nil {
		return err
	}
	return w.Flush()
}
