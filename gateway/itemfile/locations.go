package itemfile

import (
	"fmt"
	"slices"
	"strings"

	"flashsale/gateway/api"
)

func (s *sheet) hasLocations() bool { return s.shop.location >= 0 }

// variantKey says what a row of a Shopify file is about, apart from its SKU.
type variantKey struct{ handle, options string }

func (s *sheet) variantKey(r row) variantKey {
	return variantKey{r.cell(s.shop.handle), strings.Join(s.variant(r), "\x00")}
}

// stray is a bad row of an inventory that its id does not tie to an item. An empty field is not known.
type stray struct {
	variant  variantKey
	location string
}

// inventory has what is needed to tell whether the sum over an item's locations is complete.
type inventory struct {
	// counted has each pair of an id and a location that has a row.
	counted   map[[2]string]bool
	locations map[string]bool
	// firstOfVariant is the first item with each handle and options.
	firstOfVariant map[variantKey]*sighting
	// strays has each stray's index in the file's bad rows. strayLocations lists them by variant.
	strays         map[stray]int
	strayLocations map[variantKey][]string
}

func newInventory() inventory {
	return inventory{
		counted: map[[2]string]bool{}, locations: map[string]bool{}, firstOfVariant: map[variantKey]*sighting{},
		strays: map[stray]int{}, strayLocations: map[variantKey][]string{},
	}
}

func (v *inventory) has(item *sighting, location string) bool {
	return v.counted[[2]string{item.key, location}]
}

func (v *inventory) count(item *sighting, location string) {
	v.counted[[2]string{item.key, location}], v.locations[location] = true, true
	item.locations++
	if v.firstOfVariant[item.variant] == nil {
		v.firstOfVariant[item.variant] = item
	}
}

// underAnotherID finds the item that a row with a new id seems to be a further location of.
func (r *reader) underAnotherID(variant variantKey, location string) *sighting {
	// Without the options' columns, all the variants of a product look the same.
	if !r.sheet.hasLocations() || r.sheet.shop.options[0] < 0 || variant.handle == "" {
		return nil
	}
	if first := r.inventory.firstOfVariant[variant]; first != nil && !r.inventory.has(first, location) {
		return first
	}
	return nil
}

// noteStray is for the row that is being read, which must be a bad one.
func (r *reader) noteStray(variant variantKey, location string) {
	v, s := &r.inventory, stray{variant, location}
	if _, known := v.strays[s]; r.sheet.hasLocations() && !known {
		v.strays[s] = len(r.file.BadRows)
		v.strayLocations[variant] = append(v.strayLocations[variant], location)
	}
}

// noteShiftedRow is for a row whose cells may have shifted. Its handle comes first, but the rest is not known.
func (r *reader) noteShiftedRow(row row) {
	r.noteStray(variantKey{handle: row.cell(r.sheet.shop.handle)}, "")
}

// strayOf finds a bad row that may be a location of an item, and returns its index in the file's bad rows.
func (v *inventory) strayOf(item *sighting) (index int, found bool) {
	for _, variant := range []variantKey{item.variant, {handle: item.variant.handle}, {options: item.variant.options}, {}} {
		for _, location := range v.strayLocations[variant] {
			missing := !v.has(item, location)
			if location == "" {
				// A row that names neither product nor location is not held against an item that has every location.
				missing = variant.handle != "" || item.locations < len(v.locations)
			}
			if missing {
				return v.strays[stray{variant, location}], true
			}
		}
	}
	return 0, false
}

// dropPartialItems removes the items that may lack a location, since the sum of the others is not their stock. It
// returns how many rows were added to the items that stay.
func (r *reader) dropPartialItems() (summed int) {
	partialRows, leftOut := map[int]bool{}, map[int][]string{}
	for _, seen := range r.seen {
		if seen.item < 0 {
			continue
		}
		item := r.file.Items[seen.item]
		if badRow, found := r.inventory.strayOf(seen); found {
			leftOut[badRow], seen.partial = append(leftOut[badRow], item.ID), true
		}
		if seen.partial {
			partialRows[item.Row] = true
		} else {
			summed += seen.summed
		}
	}
	for badRow, ids := range leftOut {
		r.file.BadRows[badRow].Detail += "; " + describeLeftOut(slices.Min(ids), len(ids)-1)
	}
	r.file.Items = slices.DeleteFunc(r.file.Items, func(item api.FileItem) bool { return partialRows[item.Row] })
	return summed
}

func describeLeftOut(id string, others int) string {
	text := fmt.Sprintf("the whole item %q is left out, with its other locations", id)
	if others > 0 {
		text += fmt.Sprintf(", as is every other item that this row may belong to (%d)", others)
	}
	return text
}
