package export

import (
	"bufio"
	"fmt"
	"io"

	"github.com/go-faster/jx"
)

// Format is a kind of export file.
type Format string

// The formats. Each is also its usual file extension.
const (
	JSONLines Format = "jsonl"
	CSV       Format = "csv"
	Parquet   Format = "parquet"
)

// ExcelCSV is CSV that Excel reads rightly when the file is simply opened.
const ExcelCSV Format = "excel"

// Writer writes events in one format, in memory that does not depend on their number.
type Writer interface {
	// Write takes a line of the event feed, with its newline.
	Write(line []byte) error
	// Flush passes on the rows so far, if the format can be read before its end.
	Flush() error
	// Finish completes the export. Never call it after a failure: an unfinished Parquet file is rightly unreadable.
	Finish() error
}

const bufferBytes = 64 << 10

// NewWriter writes to out.
func NewWriter(format Format, out io.Writer) (Writer, error) {
	switch format {
	case JSONLines:
		return linesWriter{bufio.NewWriterSize(out, bufferBytes)}, nil
	case CSV, ExcelCSV:
		return newCSVWriter(out, format == ExcelCSV), nil
	case Parquet:
		return newParquetWriter(out, rowsPerGroup), nil
	default:
		return nil, fmt.Errorf("unknown format %q: it must be %s, %s or %s", format, JSONLines, CSV, Parquet)
	}
}

type linesWriter struct{ out *bufio.Writer }

func (w linesWriter) Write(line []byte) error {
	if !jx.Valid(line) {
		return fmt.Errorf("read an event: %.40q is not JSON", line)
	}
	_, err := w.out.Write(line)
	return err
}

func (w linesWriter) Flush() error  { return w.out.Flush() }
func (w linesWriter) Finish() error { return w.out.Flush() }
