package cluster

import (
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	pb "flashsale/proto/flashsale/v1"
)

// meters count what passes between nodes.
type meters struct {
	calls, envelopes, lapses prometheus.Counter
	failures                 *prometheus.CounterVec
}

func describe(name, help string) prometheus.Opts {
	return prometheus.Opts{Namespace: "flashsale", Subsystem: "cluster", Name: name, Help: help}
}

func newMeters() *meters {
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts(describe(name, help)))
	}
	m := &meters{
		calls:     counter("calls_total", "Requests for actors on other nodes."),
		envelopes: counter("envelopes_total", "Batches of requests and replies sent to other nodes, heartbeats included."),
		lapses:    counter("lease_lapses_total", "Times that this node's lease ran out."),
		failures: prometheus.NewCounterVec(prometheus.CounterOpts(describe("call_failures_total",
			"Requests for actors on other nodes that got no reply from them, by the code given instead.")), []string{"code"}),
	}
	m.failures.WithLabelValues(pb.Refusal_busy.String())
	m.failures.WithLabelValues(pb.Refusal_outcome_unknown.String())
	return m
}

func (p *Peers) register(registerer prometheus.Registerer) error {
	gauge := func(name, help string, read func(*view) int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts(describe(name, help)), func() float64 { return float64(read(p.view.Load())) })
	}
	for _, collector := range []prometheus.Collector{
		p.meters.calls, p.meters.envelopes, p.meters.lapses, p.meters.failures,
		gauge("members", "Nodes in the cluster, as this one counts them.", func(v *view) int { return len(v.members) }),
		gauge("owners", "Members that run actors.", func(v *view) int { return len(v.placement) }),
		gauge("log_lost", "1 while this node, as etcd lists it, cannot reach the event log.", p.logLost),
		gauge("calls_in_flight", "Requests that await another node's reply.", (*view).callsInFlight),
	} {
		if err := registerer.Register(collector); err != nil {
			return fmt.Errorf("register the cluster's metrics: %w", err)
		}
	}
	return errors.Join(p.peerCerts.Register(registerer), p.etcdCert.Register(registerer))
}

func (p *Peers) logLost(v *view) int {
	if slices.ContainsFunc(v.members, func(r record) bool { return r.LogLost && r.Incarnation == p.member.router.incarnation }) {
		return 1
	}
	return 0
}

func (v *view) callsInFlight() (calls int) {
	for _, s := range v.placement {
		if s.link != nil {
			calls += s.link.status().calls
		}
	}
	return calls
}
