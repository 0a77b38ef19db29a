package esdb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// searchInterval is how often the members are asked for their leader, while a call waits for one.
const searchInterval = 200 * time.Millisecond

var errElecting = errors.New("its members have not elected one")

// report is what came of asking a member for the leader, or of connecting to one that was named.
type report struct {
	address string
	// probe is set for an attempt to connect.
	probe bool
	seen  membership
	err   error
}

// search is one look for a leader other than the current one. It asks all members at once and waits for none of
// them, so a silent one delays nothing.
type search struct {
	pool    *pool
	reports chan report
	// asking and probing hold the addresses whose report is still to come.
	asking, probing map[string]bool
	unreachable     map[string]bool
}

// findLeader ends early only if the credentials are refused or no member can be reached.
func (p *pool) findLeader(ctx context.Context) (address string, err error) {
	s := search{pool: p, reports: make(chan report), asking: map[string]bool{}, probing: map[string]bool{}, unreachable: map[string]bool{}}
	members := p.members()
	ticker := time.NewTicker(searchInterval)
	defer ticker.Stop()
	for s.ask(ctx, members); ; {
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-ticker.C:
			s.ask(ctx, members)
		case r := <-s.reports:
			if r.probe && r.err == nil {
				return r.address, nil
			}
			s.take(ctx, r)
			if denied(r.err) || r.err != nil && !slices.ContainsFunc(members, func(m string) bool { return !s.unreachable[m] }) {
				return "", r.err
			}
		}
	}
}

func (s *search) ask(ctx context.Context, members []string) {
	for _, address := range members {
		switch {
		case !s.pool.clustered():
			s.probe(ctx, address)
		case !s.asking[address]:
			s.asking[address] = true
			go func() {
				seen, err := readGossip(ctx, s.pool.config, address)
				s.send(ctx, report{address: address, seen: seen, err: err})
			}()
		}
	}
}

func (s *search) probe(ctx context.Context, address string) {
	if s.probing[address] || address == s.pool.leaderAddress() {
		return
	}
	s.probing[address] = true
	go func() {
		c, err := s.pool.connect(address)
		if err == nil {
			_ = c.Close()
		}
		s.send(ctx, report{address: address, probe: true, err: err})
	}()
}

func (s *search) send(ctx context.Context, r report) {
	select {
	case s.reports <- r:
	case <-ctx.Done():
	}
}

func (s *search) take(ctx context.Context, r report) {
	if r.probe {
		delete(s.probing, r.address)
	} else {
		delete(s.asking, r.address)
	}
	s.unreachable[r.address] = unreachable(r.err)
	if r.err != nil {
		s.pool.obstacle.Store(new(fmt.Errorf("%s: %w", r.address, explain(r.err))))
		return
	}
	s.pool.learned.Store(&r.seen.members)
	switch {
	case r.seen.leader == "":
		s.pool.obstacle.Store(&errElecting)
	case r.seen.leader == r.address && s.pool.leaderAddress() != "":
		// A deposed leader that is cut off names itself for a while. A true one is named by others too.
	default:
		s.probe(ctx, r.seen.leader)
	}
}

// members are those of the URL, and those that gossip has named.
func (p *pool) members() []string {
	members := seeds(p.config)
	if learned := p.learned.Load(); learned != nil {
		members = append(members, *learned...)
	}
	slices.Sort(members)
	return slices.Compact(members)
}

// clustered is false for a URL of one host, which may know itself by an address that cannot be reached from here.
func (p *pool) clustered() bool {
	return p.config.DnsDiscover || len(p.config.GossipSeeds) > 0
}
