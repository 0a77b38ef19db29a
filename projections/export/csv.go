package export

import (
	"bufio"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// timeLayout has a fixed width, so that times sort as text and readers infer one type for the column.
const timeLayout = "2006-01-02T15:04:05.000000Z"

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
		return w.row.Time(c).Format(timeLayout)
	default:
		return inert(w.row.Text(c))
	}
}

// inert puts an apostrophe before text that a spreadsheet might run as a formula. Text that begins with an
// apostrophe gets one too, so dropping a leading apostrophe always gives the original back.
func inert(text string) string {
	first, _ := utf8.DecodeRuneInString(text)
	// Spreadsheets may skip blanks and invisible characters on their way to a formula.
	if strings.ContainsRune("=+-@'＝＋－＠", first) || unicode.IsSpace(first) || !unicode.IsGraphic(first) {
		return "'" + text
	}
	return text
}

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
