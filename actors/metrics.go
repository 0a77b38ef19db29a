package actors

import (
	"github.com/prometheus/client_golang/prometheus"

	"flashsale/events"
	"flashsale/internal/domain"
)

var (
	activeDesc = prometheus.NewDesc("flashsale_actors", "Actors in memory on this node.", []string{"kind"}, nil)
	depthDesc  = prometheus.NewDesc("flashsale_mailbox_depth",
		"Commands that this node's actors have taken and not yet answered.", []string{"lane"}, nil)
	purgesDesc = prometheus.NewDesc("flashsale_purges_pending", "Purged sales whose events have not all been removed from the log.", nil, nil)
)

func newBatchHistogram() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "flashsale_append_batch_events",
		Help:    "Events in one append.",
		Buckets: prometheus.ExponentialBuckets(1, 2, 12),
	})
}

func newConflictCounter() prometheus.Counter {
	return prometheus.NewCounter(prometheus.CounterOpts{
		Name: "flashsale_append_conflicts_total",
		Help: "Appends that lost to another activation of the same actor.",
	})
}

// collector counts when it is scraped, so that commands pay nothing for it.
type collector struct {
	log      *eventLog
	registry *registry
	waker    *waker
}

func (c collector) Describe(descs chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, descs)
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	active := map[events.StreamKind]int{}
	var depth [domain.LaneCount]int64
	c.registry.each(func(r *mailbox) {
		active[r.stream.Kind]++
		for l := range depth {
			depth[l] += r.admitted[l].Load()
		}
	})
	for kind, name := range kindNames {
		metrics <- prometheus.MustNewConstMetric(activeDesc, prometheus.GaugeValue, float64(active[kind]), name)
	}
	for l := range depth {
		metrics <- prometheus.MustNewConstMetric(depthDesc, prometheus.GaugeValue, float64(depth[l]), domain.Lane(l).String())
	}
	metrics <- prometheus.MustNewConstMetric(purgesDesc, prometheus.GaugeValue, float64(len(c.waker.purges())))
	metrics <- c.log.batches
	metrics <- c.log.conflicts
}
