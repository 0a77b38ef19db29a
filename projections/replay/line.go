package replay

import (
	"time"

	"flashsale/projections/export"
)

// countLine takes any event, and begins the report's line with the terms that bring one.
func (f *Fold) countLine(eventType string, row *export.Row, at time.Time) {
	if f.report.Line == nil {
		if !row.Bool(export.HasLine) && eventType != "LineJoined" {
			return
		}
		f.report.Line = new(Line)
	}
	l := f.report.Line
	switch {
	case eventType == "SaleDrawn":
		l.Seed, l.DrawnAt = new(row.Text(export.Seed)), new(at)
	case eventType == "LineJoined":
		if l.Entries++; row.Bool(export.Draw) {
			l.JoinedDraw++
		}
	case eventType == "LineLeft" && row.Text(export.Reason) == "unserved":
		l.Unserved++
	case eventType == "LineLeft":
		l.Left++
	case eventType == "StockReserved" && row.Text(export.Source) == "line":
		l.Served++
		l.ServedUnits += row.Int(export.Quantity)
	}
	l.Waiting = l.Entries - l.Served - l.Left - l.Unserved
}
