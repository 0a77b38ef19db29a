package itemfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// shopColumns are the indexes of what only a shop's export has, or -1.
type shopColumns struct {
	// These are Shopify's.
	handle, sku, location int
	options               []int
	// These are WooCommerce's.
	productType, salePrice, saleStarts, saleEnds int
}

func (s *sheet) findLayout() layout {
	has := func(keys ...string) bool { return s.indexOf(keys...) >= 0 }
	switch {
	case has("handle", "urlhandle") && has("variantsku", "sku", "option1value"):
		return shopify
	case has("sku") && (has("regularprice") || has("type") && has("instock", "published")):
		return wooCommerce
	default:
		return plain
	}
}

func (s *sheet) findShopColumns() {
	s.shop = shopColumns{handle: -1, sku: -1, location: -1, productType: -1, salePrice: -1, saleStarts: -1, saleEnds: -1}
	switch s.layout {
	case shopify:
		s.shop.handle, s.shop.sku, s.shop.location = s.indexOf("handle", "urlhandle"), s.indexOf("sku", "variantsku"), s.indexOf("location")
		s.shop.options = []int{s.indexOf("option1value"), s.indexOf("option2value"), s.indexOf("option3value")}
		if _, named := s.named[ID]; !named && !s.hasAnyID() {
			s.indexes[ID] = s.shop.handle // A shop need not use SKUs at all.
		}
	case wooCommerce:
		s.shop.productType = s.indexOf("type")
		if _, named := s.named[Price]; !named && s.index(Price) == s.indexOf("regularprice") {
			s.shop.salePrice = s.indexOf("saleprice")
			s.shop.saleStarts, s.shop.saleEnds = s.indexOf("datesalepricestarts"), s.indexOf("datesalepriceends")
		}
	}
}

func (s *sheet) hasAnyID() bool {
	for row := range s.rows {
		if row.cell(s.index(ID)) != "" {
			return true
		}
	}
	return false
}

func (s *sheet) idsAreHandles() bool { return s.index(ID) == s.shop.handle }

func (s *sheet) hasSalePrices() bool { return s.shop.salePrice >= 0 }

// priceIndex is that of a row's sale price, unless it has none, or that has not started or has run out. The shop's time
// zone is not known, so a day counts while it is that day anywhere.
func (r *reader) priceIndex(row row) int {
	const beforeBegunAnywhere, untilEndedEverywhere = 14 * time.Hour, 36 * time.Hour
	s, now := r.sheet, r.options.Now
	if row.cell(s.shop.salePrice) == "" {
		return s.index(Price)
	}
	first, firstErr := s.day(row, s.shop.saleStarts, "may not have started")
	last, lastErr := s.day(row, s.shop.saleEnds, "may have run out")
	if !first.IsZero() && now.Before(first.Add(-beforeBegunAnywhere)) || !last.IsZero() && now.After(last.Add(untilEndedEverywhere)) {
		return s.index(Price)
	}
	r.blame(row, s.shop.saleStarts, firstErr)
	r.blame(row, s.shop.saleEnds, lastErr)
	return s.shop.salePrice
}

// day reads a date of a sale price. It is zero for an empty cell.
func (s *sheet) day(r row, index int, doubt string) (time.Time, error) {
	text, _, _ := strings.Cut(s.cell(r, index), " ")
	day, err := time.Parse(time.DateOnly, text)
	if err != nil && text != "" {
		return day, fmt.Errorf("%.40q is not a date such as 2030-11-30, so the sale price %s", text, doubt)
	}
	return day, nil
}

// variant has the values of a Shopify row's options. A product without options has none.
func (s *sheet) variant(r row) (values []string) {
	for _, index := range s.shop.options {
		if value := r.cell(index); value != "" && value != "Default Title" {
			values = append(values, value)
		}
	}
	return values
}

// escaped is how both shops keep a spreadsheet from taking text for a number or a formula.
var escaped = regexp.MustCompile(`^'[-+=@\d]`)

// cell is without the apostrophe that a shop's export puts before some text.
func (s *sheet) cell(r row, index int) string {
	text := r.cell(index)
	if s.layout != plain && escaped.MatchString(text) && !strings.HasSuffix(text, "'") {
		return text[1:]
	}
	return text
}

// sellsNothing reports whether a row is only a further image of a Shopify product, or a WooCommerce product that is
// sold through others.
func (s *sheet) sellsNothing(r row) bool {
	if r.cell(s.index(Stock)) != "" || r.cell(s.shop.location) != "" {
		return false
	}
	if s.layout == shopify {
		return r.cell(s.shop.handle) != "" && r.cell(s.shop.sku) == "" && r.cell(s.index(Price)) == "" && r.cell(s.shop.options[0]) == ""
	}
	return s.isOfType(r, "variable", "grouped", "external")
}

// isOfType reads WooCommerce's list of types, such as "simple, virtual".
func (s *sheet) isOfType(r row, types ...string) bool {
	for one := range strings.SplitSeq(strings.ToLower(r.cell(s.shop.productType)), ",") {
		if slices.Contains(types, strings.TrimSpace(one)) {
			return true
		}
	}
	return false
}
