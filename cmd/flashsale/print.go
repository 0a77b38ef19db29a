package main

import (
	"fmt"
	"math"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"flashsale/events"
)

// jsonFlag is for commands whose result a program may read.
type jsonFlag struct {
	JSON bool `name:"json" help:"Print JSON."`
}

// jsonOptions are those of encoding/json, which has no way to give every time one width.
var jsonOptions = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.WithIndent("  "),
	json.WithMarshalers(json.MarshalToFunc(func(out *jsontext.Encoder, at time.Time) error {
		return out.WriteToken(jsontext.String(instant(at)))
	})))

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

// cellIf is for a column that only some tables have.
func cellIf(shown bool, cell string) []string {
	if !shown {
		return nil
	}
	return []string{cell}
}

func (p *page) print() error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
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
