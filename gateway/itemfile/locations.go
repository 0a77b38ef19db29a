package itemfile

import (
	"fmt"
	"slices"

	"flashsale/gateway/api"
)

func (s *sheet) hasLocations() bool { return s.shop.location >= 0 }

// leaveOutProduct is for a row whose cells may have shifted. Its handle comes first, but its variant is not known.
func (r *reader) leaveOutProduct(row row) {
	if handle := row.cell(r.sheet.shop.handle); handle != "" && r.sheet.hasLocations() {
		r.brokenHandles[handle] = true
		r.faults = append(r.faults, fmt.Sprintf("every item of the product %.80q is left out, with its other locations", handle))
	}
}

// dropPartialItems removes the items that lack a location, since the sum of the others is not their stock. It returns
// how many rows were added to the items that stay.
func (r *reader) dropPartialItems() (summed int) {
	partialRows := map[int]bool{}
	for _, seen := range r.seen {
		switch {
		case seen.item < 0:
		case seen.partial || r.brokenHandles[seen.handle]:
			partialRows[r.file.Items[seen.item].Row] = true
		default:
			summed += seen.summed
		}
	}
	r.file.Items = slices.DeleteFunc(r.file.Items, func(item api.FileItem) bool { return partialRows[item.Row] })
	return summed
}
