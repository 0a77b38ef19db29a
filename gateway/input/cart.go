package input

import (
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

var lineFields = []string{"item", "quantity"}

// units is what a purchase, a change or a refund is of. What was left out is zero.
type units struct {
	item     string
	quantity int64
	lines    []*pb.Line
}

// units reads the field item, quantity or lines.
func (r *reader) units(u *units, field string) {
	switch field {
	case "item":
		u.item = r.itemID(field)
	case "quantity":
		u.quantity = r.whole(field, 1, domain.MaxQuantity)
	case "lines":
		u.lines = r.lines()
	}
}

// sumLines sets the quantity of a cart, once all fields have been read.
func (r *reader) sumLines(u *units) {
	if u.lines != nil && (u.item != "" || u.quantity != 0) {
		r.refuse("lines takes the place of item and quantity: leave those out")
	}
	for i, line := range u.lines {
		if u.quantity += line.GetQuantity(); u.quantity > domain.MaxQuantity {
			r.refuse("lines[%d]: the quantities add up to more than %d", i, domain.MaxQuantity)
		}
	}
}

func (r *reader) lines() []*pb.Line {
	const usualLines = 4
	lines := make([]*pb.Line, 0, usualLines)
	r.list("lines", 1, domain.MaxCartLines, func() {
		line := units{quantity: 1}
		r.given("a line", lineFields, func(field string) { r.units(&line, field) })
		if line.item == "" {
			r.refuse("item is required")
		}
		lines = append(lines, &pb.Line{Item: line.item, Quantity: line.quantity})
	})
	return lines
}

func (r *reader) itemID(field string) string {
	return r.identifier(field, domain.MaxItemIDBytes)
}
