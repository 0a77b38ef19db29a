package projections

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"flashsale/events"
	"flashsale/projections/tables"
)

var (
	lagMetric = prometheus.NewDesc("flashsale_projection_lag_seconds",
		"Age of the oldest event that a view lacks. The stock is in this node's memory, and stock_table in the database.",
		[]string{"projection"}, nil)
	upMetric         = prometheus.NewDesc("flashsale_views_up", "Whether the views' database answers.", nil, nil)
	projectingMetric = prometheus.NewDesc("flashsale_projecting", "Whether this node writes the views.", nil, nil)
	waitingMetric    = prometheus.NewDesc("flashsale_line_waiting", "Entries that wait, in all sales of the log.", nil, nil)
	servedMetric     = prometheus.NewDesc("flashsale_line_served_total", "Entries that were served, in all sales of the log.", nil, nil)
)

// collector measures when it is scraped.
type collector struct{ views *Views }

func (collector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- lagMetric
	descriptions <- upMetric
	descriptions <- projectingMetric
	descriptions <- waitingMetric
	descriptions <- servedMetric
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	all, err := c.views.latestCheckpoints(ctx)
	metrics <- flag(upMetric, err == nil)
	metrics <- flag(projectingMetric, c.views.projecting.Load())
	if waiting, served, known := c.views.memory.Entries(); known {
		metrics <- prometheus.MustNewConstMetric(waitingMetric, prometheus.GaugeValue, float64(waiting))
		metrics <- prometheus.MustNewConstMetric(servedMetric, prometheus.CounterValue, float64(served))
	}

	orders, _ := all.Of(tables.Orders, tables.Live)
	stock, _ := all.Of(tables.Stock, tables.Live)
	positions := map[string]events.Position{"orders": orders.Position, "stock_table": stock.Position, "stock": c.views.memory.Position()}
	for name, position := range positions {
		if lag, err := c.views.lag(ctx, position); err == nil {
			metrics <- prometheus.MustNewConstMetric(lagMetric, prometheus.GaugeValue, lag.Seconds(), name)
		}
	}
}

func flag(description *prometheus.Desc, on bool) prometheus.Metric {
	var value float64
	if on {
		value = 1
	}
	return prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value)
}
