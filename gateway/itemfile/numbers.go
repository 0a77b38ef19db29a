package itemfile

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/currency"
	"golang.org/x/text/width"

	"flashsale/internal/domain"
)

// number is one that is not negative, in decimal digits.
type number struct {
	whole, fraction string
	// mark is the decimal mark that its spelling shows, or 0.
	mark byte
	// ambiguous is set if the mark may as well separate thousands, as in 1,234.
	ambiguous bool
}

var (
	ungrouped  = regexp.MustCompile(`^(\d*)(?:([.,])(\d*))?$`)
	scientific = regexp.MustCompile(`^(\d)(?:([.,])(\d+))?[eE]([+-]?\d\d?)$`)
	negative   = regexp.MustCompile(`^[-−(]\D{0,4}\d|^\D{1,4}[-−]\d|\d-$`)
	// grouped has the ways to separate thousands, each with the decimal mark that it implies.
	grouped = []struct {
		pattern *regexp.Regexp
		mark    byte
	}{
		{regexp.MustCompile(`^([1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:(\.)(\d*))?$`), '.'}, // India has groups of two.
		{regexp.MustCompile(`^([1-9]\d{0,2}(?:\.\d{3})+)(?:(,)(\d*))?$`), ','},
		{regexp.MustCompile(`^([1-9]\d{0,2}(?:[\p{Zs}'’]\d{3})+)(?:([.,])(\d*))?$`), 0},
	}
	notDigits = regexp.MustCompile(`\D`)
)

func parseNumber(text string) (n number, ok bool) {
	const longest = 40
	if text = strings.TrimPrefix(text, "+"); len(text) > longest {
		return n, false
	}
	if parts := ungrouped.FindStringSubmatch(text); parts != nil {
		n = numberOf(parts)
		n.ambiguous = len(n.fraction) == 3 && len(n.whole) >= 1 && len(n.whole) <= 3 && n.whole[0] != '0'
		return n, n.whole+n.fraction != ""
	}
	for _, way := range grouped {
		if parts := way.pattern.FindStringSubmatch(text); parts != nil {
			n = numberOf(parts)
			n.whole, n.mark = notDigits.ReplaceAllString(n.whole, ""), cmp.Or(way.mark, n.mark)
			return n, true
		}
	}
	parts := scientific.FindStringSubmatch(text)
	if parts == nil {
		return n, false
	}
	n = numberOf(parts)
	power, _ := strconv.Atoi(parts[4])
	zeros := strings.Repeat("0", max(power, -power))
	digits, point := zeros+n.whole+n.fraction+zeros, len(zeros)+1+power
	n.whole, n.fraction = digits[:point], digits[point:]
	return n, true
}

func numberOf(parts []string) number {
	n := number{whole: parts[1], fraction: parts[3]}
	if parts[2] != "" && n.fraction != "" {
		n.mark = parts[2][0]
	}
	return n
}

// decimalMarkOf is the one that all of a sheet's clear numbers show. It is 0 if none does, or if they disagree.
func decimalMarkOf(s *sheet, currency string) (mark byte) {
	symbols := symbolsOf(currency)
	for row := range s.rows {
		for _, index := range []int{s.index(Stock), s.index(Price), s.shop.salePrice} {
			n, ok := parseNumber(withoutSymbol(s.cell(row, index), symbols))
			if !ok || n.ambiguous || n.mark == 0 {
				continue
			}
			if mark = cmp.Or(mark, n.mark); mark != n.mark {
				return 0
			}
		}
	}
	return mark
}

// symbolsOf lists what may stand beside a price. The symbol of another currency is a fault.
func symbolsOf(code string) []string {
	unit, err := currency.ParseISO(code)
	if err != nil {
		return []string{code}
	}
	return []string{code, fmt.Sprint(currency.Symbol(unit)), fmt.Sprint(currency.NarrowSymbol(unit))}
}

// withoutSymbol also makes full-width digits plain.
func withoutSymbol(text string, symbols []string) string {
	text = width.Fold.String(text)
	for _, symbol := range symbols {
		if bare := strings.TrimSuffix(strings.TrimPrefix(text, symbol), symbol); bare != text {
			return trim(bare)
		}
	}
	return text
}

// numbers reads the counts and the prices of one file.
type numbers struct {
	currency string
	symbols  []string
	// decimalMark reads the whole file, so it is called only for an ambiguous number.
	decimalMark func() byte
}

func newNumbers(currency string, decimalMark func() byte) numbers {
	return numbers{currency, symbolsOf(currency), decimalMark}
}

// read settles an ambiguous number only if the file's other numbers have the other decimal mark, or if the
// number can have three decimals.
func (ns numbers) read(text string, symbols []string, decimals int, wanted string) (number, error) {
	n, ok := parseNumber(withoutSymbol(text, symbols))
	switch {
	case !utf8.ValidString(text):
		return n, errEncoding
	case !ok && negative.MatchString(text):
		return n, fmt.Errorf("%.40q is negative", text)
	case !ok:
		return n, fmt.Errorf("%.40q is not %s", text, wanted)
	case !n.ambiguous:
	case ns.decimalMark() != 0 && ns.decimalMark() != n.mark:
		n.whole, n.fraction = n.whole+n.fraction, ""
	case decimals < 3 || n.mark != cmp.Or(ns.decimalMark(), '.'):
		return n, fmt.Errorf("%.40q is ambiguous, since %q may separate thousands or decimals; write %s%s if you mean thousands", text, n.mark, n.whole, n.fraction)
	}
	n.fraction = strings.TrimRight(n.fraction, "0")
	return n, nil
}

func (ns numbers) count(text string) (int64, error) {
	const wanted = "a whole number"
	n, err := ns.read(text, nil, 0, wanted)
	if err != nil {
		return 0, err
	}
	if n.fraction != "" {
		return 0, fmt.Errorf("%q is not %s", text, wanted)
	}
	count, err := strconv.ParseInt("0"+n.whole, 10, 64)
	if err != nil || count > domain.MaxStock {
		return 0, fmt.Errorf("%q is above the most, %d", text, domain.MaxStock)
	}
	return count, nil
}

func (ns numbers) price(text string) (int64, error) {
	decimals, _ := domain.Decimals(ns.currency)
	n, err := ns.read(text, ns.symbols, decimals, "a price in "+ns.currency)
	if err != nil {
		return 0, err
	}
	return domain.ParsePrice(strings.TrimSuffix(cmp.Or(strings.TrimLeft(n.whole, "0"), "0")+"."+n.fraction, "."), ns.currency)
}
