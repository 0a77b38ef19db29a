package tables

import (
	"encoding/hex"
	"encoding/json"
	"errors"

	"flashsale/events"
	"flashsale/projections/stock"
)

// lineJSON repeats the seed and its time, since SQL cannot look into terms that have a NUL anywhere.
type lineJSON struct {
	Waiting     int64            `json:"waiting"`
	Served      int64            `json:"served"`
	DrawEntries int64            `json:"draw_entries"`
	DrawRuns    map[int][]uint32 `json:"draw_runs,omitempty"`
	Seed        string           `json:"seed,omitempty"`
	DrawnAt     string           `json:"drawn_at,omitempty"`
}

// lineText is empty for a sale that has never had a line.
func lineText(row stock.Row) string {
	if row.Line == nil {
		return ""
	}
	s, terms := row.Stock, row.Stock.GetSale().GetTerms()
	line := lineJSON{
		Waiting: s.GetWaiting(), Served: row.Line.Served, DrawEntries: s.GetDrawEntries(), DrawRuns: row.Line.DrawRuns,
		Seed: hex.EncodeToString(terms.GetSeed()),
	}
	if terms.GetDrawnAt() != nil {
		line.DrawnAt = events.FormatTime(terms.GetDrawnAt().AsTime())
	}
	text, _ := json.Marshal(line) // Strings and integers always encode.
	return string(text)
}

func scanLine(text []byte, row *stock.Row) error {
	if text == nil {
		if row.Stock.GetSale().GetTerms().GetHasLine() {
			return errors.New("it lacks the line that its terms have")
		}
		return nil
	}
	var line lineJSON
	err := json.Unmarshal(text, &line)
	row.Stock.Waiting, row.Stock.DrawEntries = line.Waiting, line.DrawEntries
	row.Line = &stock.Line{Served: line.Served, DrawRuns: line.DrawRuns}
	return err
}
