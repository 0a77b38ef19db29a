package bench

import (
	"testing"

	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
	"flashsale/test/rig/etcdrig"
	"flashsale/test/rig/pgrig"
)

// stores is where a stack keeps its log and its views.
type stores int

const (
	embeddedStores stores = iota
	onPostgres
	// threeNodes share one Postgres.
	threeNodes
	// onDouble has its log in the double of EventStoreDB, which runs in this process and is charged the server's costs.
	onDouble
)

func (kind stores) serve(b *testing.B, p rig.Program, flags ...string) *stack {
	var double *esdbdouble.Double
	switch kind {
	case embeddedStores:
		flags = append(flags, "--data", b.TempDir())
	case onDouble:
		double = esdbdouble.Start(b)
		flags = append(flags, "--data", b.TempDir(), "--events", double.URL())
	case onPostgres, threeNodes:
		url := pgrig.Start(b, pgrig.Durable()).Database(b)
		flags = append(flags, "--events", url, "--views", url)
	}
	if kind != threeNodes {
		s := newStack(b, p.Serve(b, flags...))
		s.double = double
		return s
	}
	flags = append(flags, "--etcd", etcdrig.Start(b).Address)
	var nodes []*rig.Node
	for range 3 {
		nodes = append(nodes, p.Serve(b, append(flags, "--cluster-listen", rig.FreeAddress(b))...))
	}
	return newStack(b, nodes...)
}

// embedded is this checkout on its default stores.
func embedded(b *testing.B, flags ...string) *stack {
	return embeddedStores.serve(b, current(b), flags...)
}
