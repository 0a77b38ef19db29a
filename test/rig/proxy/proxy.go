// Package proxy is a TCP forwarder on loopback whose traffic a test can break.
package proxy

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

type fault int

const (
	none fault = iota
	cut
	stalled
	droppingReplies
)

// Proxy forwards connections to one target. It has one fault at a time, and is safe for concurrent use.
type Proxy struct {
	// Address is the host:port to dial in place of the target.
	Address string

	mu      sync.Mutex
	changed *sync.Cond
	target  string
	fault   fault
	open    map[*pair]bool
	dropped int
}

// pair is the two connections of one client.
type pair struct {
	client, server net.Conn
	// holed is set once bytes have been dropped, after which the stream makes no sense to its reader.
	holed bool
	// silent is set by Silence.
	silent bool
}

// Start forwards to target, a host:port, until the test ends.
func Start(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &Proxy{Address: listener.Addr().String(), target: target, open: map[*pair]bool{}}
	p.changed = sync.NewCond(&p.mu)

	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(t.Context(), client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		running.Wait()
	})
	return p
}

// Cut closes every connection, and each new one at once.
func (p *Proxy) Cut() { p.set(cut) }

// Stall holds back all bytes and closes nothing, like a network that loses every packet. They flow again on Heal.
func (p *Proxy) Stall() { p.set(stalled) }

// DropReplies lets the clients' bytes through and discards the target's. A connection that has lost some gets no
// more, and is closed when the fault ends.
func (p *Proxy) DropReplies() { p.set(droppingReplies) }

// Silence discards all bytes of the open connections from now on, like a firewall that has forgotten them. New ones work.
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.open {
		c.silent = true
	}
}

// Connections counts those that neither side has closed.
func (p *Proxy) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.open)
}

// Heal ends the fault.
func (p *Proxy) Heal() { p.set(none) }

// Redirect sends new connections to another target, and closes the open ones, as a managed server's address does
// in a failover.
func (p *Proxy) Redirect(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
	for c := range p.open {
		c.close()
	}
}

// Dropped counts the bytes that DropReplies has discarded, so that a test can tell that the fault has bitten.
func (p *Proxy) Dropped() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dropped
}

func (p *Proxy) set(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = f
	for c := range p.open {
		if f == cut || (c.holed && f != droppingReplies) {
			c.close()
		}
	}
	p.changed.Broadcast()
}

func (p *Proxy) serve(ctx context.Context, client net.Conn) {
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	c := &pair{client: client, server: server}
	defer c.close()
	if !p.track(c) {
		return
	}
	var directions sync.WaitGroup
	directions.Go(func() { p.forward(c, client, server) })
	directions.Go(func() { p.forward(c, server, client) })
	directions.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, c)
}

func (p *Proxy) track(c *pair) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fault != cut {
		p.open[c] = true
	}
	return p.open[c]
}

// forward ends the whole pair when either side ends, though not before a stall is over.
func (p *Proxy) forward(c *pair, from, to net.Conn) {
	defer c.close()
	buffer := make([]byte, 32<<10)
	for {
		n, readErr := from.Read(buffer)
		if p.passes(c, from == c.server, n) {
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
		if readErr != nil {
			return
		}
	}
}

func (p *Proxy) passes(c *pair, reply bool, bytes int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.fault == stalled {
		p.changed.Wait()
	}
	if reply && p.fault == droppingReplies {
		c.holed, p.dropped = true, p.dropped+bytes
		return false
	}
	return !c.silent
}

func (c *pair) close() {
	_ = c.client.Close()
	_ = c.server.Close()
}
