package gateway

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// scrapeTimeout keeps a scrape quick while a store does not answer.
const scrapeTimeout = time.Second

var (
	readyMetric = prometheus.NewDesc("flashsale_ready", "1 while every vital check passes and the node is not draining.", nil, nil)
	checkMetric = prometheus.NewDesc("flashsale_check_ok", "1 while a check of /readyz passes.", []string{"check"}, nil)
)

// healthCollector runs the checks when it is scraped.
type healthCollector struct{ server *Server }

func (healthCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- readyMetric
	descriptions <- checkMetric
}

func (c healthCollector) Collect(metrics chan<- prometheus.Metric) {
	value := map[bool]float64{true: 1}
	results := c.server.check(scrapeTimeout)
	for _, result := range results {
		metrics <- prometheus.MustNewConstMetric(checkMetric, prometheus.GaugeValue, value[result.OK], result.Name)
	}
	ready := len(failingVitals(results)) == 0 && !c.server.draining.Load()
	metrics <- prometheus.MustNewConstMetric(readyMetric, prometheus.GaugeValue, value[ready])
}
