package main

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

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
