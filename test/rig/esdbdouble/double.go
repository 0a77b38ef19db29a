// Package esdbdouble stands in for EventStoreDB 24.10 in tests. It speaks the gRPC protocol on loopback, so the
// real client and separate processes can use it, and keeps its log in memory. It follows the server's
// source and manual, and what was seen of running servers, 24.10.14 and KurrentDB 26.0.3.
// Call any figure from it the double's.
package esdbdouble

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/credentials"
)

const (
	// commitTimeout is how long an append waits for replication. The server's is 2 s.
	commitTimeout = 300 * time.Millisecond
	// shutdownGrace is how long a node that is stopping waits for open calls, as the server does.
	shutdownGrace = 7 * time.Second
	// electionTime is how long the others then have no leader. The servers took 1.6 s.
	electionTime = 300 * time.Millisecond
)

// Double is a cluster of nodes with one log. The first node leads until another is elected.
type Double struct {
	nodes []*node
	// tls is nil in insecure mode.
	tls             credentials.TransportCredentials
	maxAppendSize   atomic.Int64
	passwordChanged atomic.Bool
	version         atomic.Pointer[string]
	onRead          atomic.Pointer[func(stream string)]
	meter

	mutex  sync.Mutex
	log    *log
	leader int
	// electing is set while no node leads.
	electing bool
	// changed is closed and replaced whenever readers have more to see.
	changed           chan struct{}
	stalled, silenced bool
	armed, fired      map[Fault]int
	grants            []grant
}

// Start runs a single node until the test ends.
func Start(t testing.TB) *Double {
	t.Helper()
	return StartCluster(t, 1)
}

// StartCluster runs several nodes until the test ends.
func StartCluster(t testing.TB, size int) *Double {
	t.Helper()
	return start(t, size, nil)
}

func start(t testing.TB, size int, tls credentials.TransportCredentials) *Double {
	t.Helper()
	d := &Double{tls: tls, log: newLog(), changed: make(chan struct{}), armed: map[Fault]int{}, fired: map[Fault]int{}}
	d.SetMaxAppendSize(defaultMaxAppendSize)
	for index := range size {
		d.nodes = append(d.nodes, &node{double: d, index: index, address: "127.0.0.1:0"})
	}
	t.Cleanup(d.Stop)
	d.Restart(t)
	return d
}

// URL is a connection string that lists every node.
func (d *Double) URL() string {
	var addresses []string
	for _, n := range d.nodes {
		addresses = append(addresses, n.address)
	}
	return "esdb://" + strings.Join(addresses, ",") + "?tls=false"
}

// Address is one node's host:port.
func (d *Double) Address(index int) string {
	return d.nodes[index].address
}

// Stop begins an outage: connections are cut and refused. The log is kept.
func (d *Double) Stop() {
	for index := range d.nodes {
		d.StopNode(index)
	}
}

// StopNode takes one node down. It elects no other.
func (d *Double) StopNode(index int) {
	d.nodes[index].stop()
}

// ShutDown stops a node in order, as SIGTERM does to KurrentDB 26. The node stops listening and tells its clients to go
// away, but remains a member, and the leader if it was, until their calls have ended or shutdownGrace has passed. Only
// then is the next node elected. ShutDown reports whether the calls ended in time.
func (d *Double) ShutDown(index int) (callsEnded bool) {
	callsEnded = d.nodes[index].drain()
	d.StopNode(index)
	if d.Leader() == index {
		time.Sleep(electionTime)
		d.Elect((index + 1) % len(d.nodes))
	}
	return callsEnded
}

// Leader is the index of the node that was last elected.
func (d *Double) Leader() int {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.leader
}

// Restart brings every node that is down back on its port.
func (d *Double) Restart(t testing.TB) {
	t.Helper()
	for _, n := range d.nodes {
		n.start(t)
	}
}

// Backup copies the log. Its restore stops the nodes, as that of a server does, and starts them on the copy.
func (d *Double) Backup() (restore func(testing.TB)) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	backup := d.log.clone()
	return func(t testing.TB) {
		t.Helper()
		d.Stop()
		d.mutex.Lock()
		d.log = backup.clone()
		d.mutex.Unlock()
		d.Restart(t)
	}
}

// Elect makes a node the leader. The old leader's copy of the log stays as it is now, as a follower's may.
func (d *Double) Elect(index int) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.nodes[d.leader].copied = d.log.indexed
	d.leader, d.electing = index, false
	d.announce()
}

// BeginElection leaves the nodes without a leader until Elect, as they are when they have just started.
func (d *Double) BeginElection() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.electing = true
}

// Freeze switches a state in which a node accepts connections and answers nothing, like a stopped process.
// The others go on naming it as their leader, if it was, until Elect.
func (d *Double) Freeze(index int, frozen bool) {
	d.nodes[index].frozen.set(frozen)
}

// SetMaxAppendSize changes the server's setting of that name.
func (d *Double) SetMaxAppendSize(bytes int) {
	d.maxAppendSize.Store(int64(bytes))
}

// Connections counts the clients' open connections.
func (d *Double) Connections() int {
	total := 0
	for _, n := range d.nodes {
		n.connections.Range(func(_, _ any) bool {
			total++
			return true
		})
	}
	return total
}

func (d *Double) announce() {
	if d.silenced {
		return
	}
	close(d.changed)
	d.changed = make(chan struct{})
}

// replicate lets readers see what has been written, unless replication is stalled.
func (d *Double) replicate() {
	if !d.stalled && d.log.indexed < len(d.log.all) {
		d.log.indexed = len(d.log.all)
		d.announce()
	}
}
