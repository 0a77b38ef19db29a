package main

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"flashsale/events"
	"flashsale/gateway/api"
)

// jsonFlag is for commands whose result a program may read.
type jsonFlag struct {
	JSON bool `name:"json" help:"Print JSON."`
}

// jsonOptions are those of encoding/json, which has no way to give every time one width, or null where the API has it.
var jsonOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.WithIndent("  "),
	json.WithMarshalers(api.Marshalers("code", "currency", "payment_reference", "reference")))

// printResult prints value as JSON, or else what describe makes of it.
func printResult[T any](flag jsonFlag, value T, describe func(*page, T)) error {
	if flag.JSON {
		text, err := json.Marshal(value, jsonOptions)
		if err == nil {
			_, err = (&plainLines{out: os.Stdout}).Write(append(text, '\n'))
		}
		return err
	}
	var p page
	describe(&p, value)
	return p.print()
}

// page is text for people. Whatever is put on it is made plain, and adjacent rows line up.
type page struct {
	text strings.Builder
}

func (p *page) row(cells ...string) {
	for i, cell := range cells {
		if i > 0 {
			p.text.WriteByte('\t')
		}
		p.text.WriteString(plain(cell))
	}
	p.text.WriteByte('\n')
}

// cellIf is for columns that only some tables have.
func cellIf(shown bool, cells ...string) []string {
	if !shown {
		return nil
	}
	return cells
}

func (p *page) print() error {
	return p.writeTo(os.Stdout)
}

func (p *page) writeTo(file *os.File) error {
	out := tabwriter.NewWriter(file, 0, 0, 2, ' ', 0)
	if _, err := out.Write([]byte(p.text.String())); err != nil {
		return err
	}
	return out.Flush()
}

// say is Sprintf with separators in thousands.
var say = message.NewPrinter(language.English).Sprintf

func count(n int64) string {
	return say("%d", n)
}

// counted is a count with its noun.
func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

// span rounds a number of seconds to what a person would say.
func span(seconds float64) string {
	switch {
	case seconds == 0:
		return "0 s"
	case seconds < 0.0095:
		return fmt.Sprintf("%.1f ms", seconds*1000)
	case seconds < 0.9995:
		return fmt.Sprintf("%.0f ms", seconds*1000)
	case seconds < 120:
		return fmt.Sprintf("%.1f s", seconds)
	default:
		return (time.Duration(math.Round(seconds)) * time.Second).String()
	}
}

func instant(at time.Time) string {
	return events.FormatTime(at)
}

// plain spells out what could move a terminal's cursor, start a line or reorder one, so that text stays text.
// It uses JSON's escapes, so a line of JSON keeps its meaning.
func plain(text string) string {
	if !strings.ContainsFunc(text, unsafeRune) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unsafeRune(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func unsafeRune(r rune) bool {
	return (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

// plainLines makes each line plain. It passes on whole lines only.
type plainLines struct {
	out     io.Writer
	pending []byte
}

func (w *plainLines) Write(chunk []byte) (int, error) {
	w.pending = append(w.pending, chunk...)
	whole := w.pending[:bytes.LastIndexByte(w.pending, '\n')+1]
	if len(whole) == 0 {
		return len(chunk), nil
	}
	lines := strings.Split(string(whole), "\n")
	for i, line := range lines {
		lines[i] = plain(line)
	}
	w.pending = slices.Delete(w.pending, 0, len(whole))
	_, err := io.WriteString(w.out, strings.Join(lines, "\n"))
	return len(chunk), err
}

const progressInterval = 100 * time.Millisecond

// unknownSteps makes a bar a spinner.
const unknownSteps = -1

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd()))
}

// bar shows progress and the time left on stderr, if that is a terminal. It leaves nothing behind.
type bar struct {
	drawn *progressbar.ProgressBar
	shown bool
}

func newBar(steps int64) bar {
	shown := isTerminal(os.Stderr)
	return bar{shown: shown, drawn: progressbar.NewOptions64(steps,
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(shown),
		progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(progressInterval/2),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionSetSpinnerChangeInterval(0),
	)}
}

// set ignores errors, as erase does: a bar that cannot be drawn is no reason to stop the work.
func (b bar) set(step int64, caption string) {
	b.drawn.Describe(plain(caption))
	_ = b.drawn.Set64(step)
}

func (b bar) erase() {
	if b.shown {
		_ = b.drawn.Clear()
	}
}

// note tells the person what is going on, apart from the results.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, plain(say(format, args...)))
}
