package stock

import (
	"maps"
	"slices"

	"flashsale/events"
	"flashsale/internal/domain"
	pb "flashsale/proto/flashsale/v1"
)

// Line is what the view keeps of a sale's line besides what pb.Stock shows.
type Line struct {
	// Served counts the entries that were served.
	Served int64
	// DrawRuns has, by segment, the ordinals at which entries begin and cease to be of the draw, in turn. LineLeft does
	// not say whether its entry was. It is nil once the sale is drawn.
	DrawRuns map[int][]uint32
}

type lineCounts struct {
	Line
	waiting, drawEntries int64
}

func lineCountsOf(row Row) lineCounts {
	c := lineCounts{waiting: row.Stock.GetWaiting(), drawEntries: row.Stock.GetDrawEntries()}
	if row.Line != nil {
		c.Line = *row.Line
	}
	return c
}

// apply takes an event that changes the number of entries.
func (c *lineCounts) apply(e *events.Recorded, effect *domain.Effect, drawn bool) {
	c.waiting += effect.Entries()
	if _, serves := e.Payload.(*pb.StockReserved); serves {
		c.Served++
	}
	joined, joins := e.Payload.(*pb.LineJoined)
	if joined.GetDraw() {
		c.drawEntries++
	}
	runs := c.DrawRuns[e.Stream.Segment]
	if drawn || joins && joined.GetDraw() == (len(runs)%2 == 1) {
		return
	}
	id, _ := domain.ParseReservationID(effect.Order.ID)
	if joins {
		// Earlier cuts share the old ones.
		changed := map[int][]uint32{}
		maps.Copy(changed, c.DrawRuns)
		changed[e.Stream.Segment], c.DrawRuns = append(slices.Clip(runs), id.Ordinal), changed
	} else if begun, _ := slices.BinarySearch(runs, id.Ordinal+1); begun%2 == 1 {
		c.drawEntries--
	}
}

// cut is nil for a sale that has never had a line.
func (c *lineCounts) cut(terms *pb.Terms) *Line {
	if !terms.GetHasLine() {
		return nil
	}
	if !terms.AwaitsDraw() {
		c.DrawRuns = nil
	}
	return &Line{c.Served, c.DrawRuns}
}
