package domain

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// MaxNameBytes bounds the name of a sale or of an item.
const MaxNameBytes = 256

// Appearance is the same for ids that differ only by case, Unicode form, invisible characters or the space around them.
func Appearance(id string) string {
	if !strings.ContainsFunc(id, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(strings.TrimSpace(id))
	}
	// Folding can undo a normal form, and normalising can bring back a capital, so this is done on both sides of it.
	folded := cases.Fold().String(norm.NFKD.String(Visible(id)))
	return strings.TrimSpace(norm.NFKD.String(folded))
}

// Visible leaves out the characters that take no room on a screen.
func Visible(text string) string {
	return strings.Map(func(r rune) rune {
		if IsInvisible(r) {
			return -1
		}
		return r
	}, text)
}

// IsInvisible reports whether a character takes no room, as a zero-width space, a soft hyphen or a direction mark.
func IsInvisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
