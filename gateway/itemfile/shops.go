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
	productType, salePrice, saleEnds int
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
	s.shop = shopColumns{handle: -1, sku: -1, location: -1, productType: -1, salePrice: -1, saleEnds: -1}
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
			s.shop.salePrice, s.shop.saleEnds = s.indexOf("saleprice"), s.indexOf("datesalepriceends")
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

// priceIndex is that of a row's sale price, unless it has none or that has run out. The shop's time zone is not known,
// so the last day counts until it has ended everywhere.
func (s *sheet) priceIndex(r row, now time.Time) (int, error) {
	const untilEndedEverywhere = 36 * time.Hour
	if r.cell(s.shop.salePrice) == "" {
		return s.index(Price), nil
	}
	day, _, _ := strings.Cut(s.cell(r, s.shop.saleEnds), " ")
	switch last, err := time.Parse(time.DateOnly, day); {
	case day == "":
	case err != nil:
		return s.shop.salePrice, fmt.Errorf("%.40q is not a date such as 2030-11-30, so the sale price may have run out", day)
	case now.After(last.Add(untilEndedEverywhere)):
		return s.index(Price), nil
	}
	return s.shop.salePrice, nil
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
	if r.cell(s.index(Stock)) != "" {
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
