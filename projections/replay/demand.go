package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"flashsale/projections/export"
)

// DemandStep is the length of the periods of Demand.Series. A node logs its refusals no more often.
const DemandStep = 5 * time.Second

// Demand counts the purchases that were refused. Each of its maps is by code.
type Demand struct {
	Refusals map[string]int64 `json:"refusals"`
	// Items is in the sale's order, and nil in a sale without any.
	Items []ItemDemand `json:"items,omitempty"`
	// Series leaves out the periods without a refusal.
	Series []DemandPeriod `json:"series"`
}

// ItemDemand counts the refused purchases of one item.
type ItemDemand struct {
	ID       string           `json:"id"`
	Refusals map[string]int64 `json:"refusals"`
}

// DemandPeriod has the nodes' counts whose first refusal was in the DemandStep that begins at At.
type DemandPeriod struct {
	At       time.Time        `json:"at"`
	Refusals map[string]int64 `json:"refusals"`
}

type byCode map[string]int64

func (sum byCode) plus(counts byCode) byCode {
	if sum == nil {
		sum = byCode{}
	}
	for code, count := range counts {
		sum[code] += count
	}
	return sum
}

// demand adds up the nodes' counts.
type demand struct {
	all    byCode
	byItem map[string]byCode
	// byPeriod is by the microsecond at which the period begins.
	byPeriod map[int64]byCode
}

func newDemand() demand { return demand{byItem: map[string]byCode{}, byPeriod: map[int64]byCode{}} }

func (d *demand) add(row *export.Row) error {
	var counts byCode
	var items []struct {
		Item     string
		Refusals byCode
	}
	err := cmp.Or(
		json.Unmarshal([]byte(cmp.Or(row.Text(export.Refusals), "null")), &counts),
		json.Unmarshal([]byte(cmp.Or(row.Text(export.ItemRefusals), "null")), &items))
	if err != nil {
		return fmt.Errorf("read the refusals of event %s: %w", row.Text(export.ID), err)
	}
	period := cmp.Or(row.Time(export.Since), row.Time(export.Time)).Truncate(DemandStep).UnixMicro()
	d.all, d.byPeriod[period] = d.all.plus(counts), d.byPeriod[period].plus(counts)
	for _, item := range items {
		d.byItem[item.Item] = d.byItem[item.Item].plus(item.Refusals)
	}
	return nil
}

// report has copies, so that later events do not change it.
func (d *demand) report(items []Item) *Demand {
	if len(d.all) == 0 {
		return nil
	}
	report := &Demand{Refusals: maps.Clone(d.all)}
	for _, item := range items {
		report.Items = append(report.Items, ItemDemand{item.ID, byCode{}.plus(d.byItem[item.ID])})
	}
	for _, start := range slices.Sorted(maps.Keys(d.byPeriod)) {
		report.Series = append(report.Series, DemandPeriod{time.UnixMicro(start).UTC(), maps.Clone(d.byPeriod[start])})
	}
	return report
}

// Rates cuts the time from the first refusal to the last into at most count equal steps,
// and gives the refusals a second in each.
func (d *Demand) Rates(count int) (rates []float64, start time.Time, step time.Duration) {
	periods := make([]Period, len(d.Series))
	for i, period := range d.Series {
		periods[i].Time = period.At
		for _, refusals := range period.Refusals {
			periods[i].Units += refusals
		}
	}
	return ratesOf(periods, DemandStep, count)
}
