package input

import (
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

var (
	adjustmentFields     = []string{"delta", "item", "lines"}
	adjustmentLineFields = []string{"delta", "item"}
)

// Adjustment reads a restock or a withdrawal, of one item or of several.
func Adjustment(body []byte) (*pb.Adjustment, *pb.Refusal) {
	adjustment := new(pb.Adjustment)
	return adjustment, read(body, func(r *reader) {
		var only pb.Line
		r.given("an adjustment", adjustmentFields, func(field string) {
			if field == "lines" {
				adjustment.Lines = r.adjustmentLines()
			} else {
				r.adjustmentLine(&only, field)
			}
		})
		adjustment.Item, adjustment.Delta = only.GetItem(), only.GetQuantity()
		switch {
		case adjustment.GetLines() == nil && adjustment.GetDelta() == 0:
			r.refuse("delta is required, or else lines")
		case adjustment.GetLines() != nil && (adjustment.GetDelta() != 0 || adjustment.GetItem() != ""):
			r.refuse("lines takes the place of item and delta: leave those out")
		}
	})
}

func (r *reader) adjustmentLines() (lines []*pb.Line) {
	r.list("lines", 1, domain.MaxItems, func() {
		line := new(pb.Line)
		r.given("a line", adjustmentLineFields, func(field string) { r.adjustmentLine(line, field) })
		if line.GetItem() == "" || line.GetQuantity() == 0 {
			r.refuse("item and delta are required")
		}
		lines = append(lines, line)
	})
	return lines
}

func (r *reader) adjustmentLine(line *pb.Line, field string) {
	if field == "item" {
		line.Item = r.itemID(field)
	} else if line.Quantity = r.whole(field, -domain.MaxStock, domain.MaxStock); line.GetQuantity() == 0 {
		r.refuse("delta must be positive or negative, not 0")
	}
}
