package replay

import (
	"encoding/json"
	"fmt"
	"time"

	"flashsale/projections/export"
)

// level is the stock of a sale, or of one item.
type level struct {
	total, held, sold int64
	// lastTaken is the latest time at which remaining fell.
	lastTaken time.Time
	soldOutAt *time.Time
}

func (l *level) remaining() int64 { return l.total - l.held - l.sold }

func (l *level) add(at time.Time, total, held, sold int64) {
	l.total, l.held, l.sold = l.total+total, l.held+held, l.sold+sold
	if total-held-sold < 0 {
		l.lastTaken = later(l.lastTaken, at)
		if l.remaining() == 0 && l.soldOutAt == nil && l.held+l.sold > 0 {
			l.soldOutAt = new(l.lastTaken)
		}
	}
}

// secondsToSellOut is nil unless it has sold out.
func (l *level) secondsToSellOut(openedAt *time.Time) *float64 {
	if l.soldOutAt == nil || openedAt == nil {
		return nil
	}
	return new(l.soldOutAt.Sub(*openedAt).Seconds())
}

// items is the stock of a sale's items.
type items struct {
	// listed is as the newest terms have them.
	listed []struct{ ID, Name string }
	levels map[string]*level
}

func (s *items) list(row *export.Row) error {
	if !row.Has(export.Items) {
		return nil
	}
	s.listed = nil
	if err := json.Unmarshal([]byte(row.Text(export.Items)), &s.listed); err != nil {
		return fmt.Errorf("read the items of event %s: %w", row.Text(export.ID), err)
	}
	return nil
}

func (s *items) level(id string) *level {
	if s.levels[id] == nil {
		s.levels[id] = &level{}
	}
	return s.levels[id]
}

func (s *items) report(openedAt *time.Time) (report []Item) {
	for _, item := range s.listed {
		l := s.level(item.ID)
		report = append(report, Item{
			ID: item.ID, Name: item.Name, Total: l.total, Remaining: l.remaining(), Held: l.held, Sold: l.sold,
			SoldOutAt: l.soldOutAt, SecondsToSellOut: l.secondsToSellOut(openedAt),
		})
	}
	return report
}
