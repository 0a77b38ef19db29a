package main

import (
	"strconv"
	"strings"
	"unicode"
)

// plain spells out what could move a terminal's cursor, start a line or reorder one, so that text stays text.
func plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
