package esdb

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	client "github.com/EventStore/EventStore-Client-Go/v4/esdb"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/gossip"
	"github.com/EventStore/EventStore-Client-Go/v4/protos/shared"
)

// searchInterval is how often the members are asked for their leader, while a call waits for one.
const searchInterval = 200 * time.Millisecond

var errElecting = errors.New("its members have not elected one")

// report is what came of asking a member for the leader, or of connecting to one that was named.
type report struct {
	address string
	// probe is set for an attempt to connect.
	probe bool
	// reached is what a probe has opened on the leader.
	reached *batchCall
	seen    membership
	err     error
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
func (p *pool) findLeader(ctx context.Context) (*batchCall, error) {
	s := search{pool: p, reports: make(chan report), asking: map[string]bool{}, probing: map[string]bool{}, unreachable: map[string]bool{}}
	members := p.members()
	ticker := time.NewTicker(searchInterval)
	defer ticker.Stop()
	for s.ask(ctx, members); ; {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-ticker.C:
			s.ask(ctx, members)
		case r := <-s.reports:
			if r.reached != nil {
				return r.reached, nil
			}
			s.take(ctx, r)
			if denied(r.err) || r.err != nil && !slices.ContainsFunc(members, func(m string) bool { return !s.unreachable[m] }) {
				return nil, r.err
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
		reached, err := s.pool.reach(ctx, address)
		s.send(ctx, report{address: address, probe: true, reached: reached, err: err})
	}()
}

func (s *search) send(ctx context.Context, r report) {
	select {
	case s.reports <- r:
	case <-ctx.Done():
		if r.reached != nil {
			r.reached.end(context.Cause(ctx))
		}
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

// membership is the cluster as one member sees it.
type membership struct {
	members []string
	// leader is empty during an election.
	leader string
}

// readGossip asks one member. The client would ask them in turn for each connection, and wait for a silent one.
func readGossip(ctx context.Context, config *client.Configuration, address string) (seen membership, err error) {
	connection, err := dial(config, address)
	if err != nil {
		return seen, err
	}
	defer func() { _ = connection.Close() }()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(config.GossipTimeout)*time.Second)
	defer cancel()
	info, err := gossip.NewGossipClient(connection).Read(ctx, new(shared.Empty))
	for _, member := range info.GetMembers() {
		endpoint := member.GetHttpEndPoint()
		address := net.JoinHostPort(endpoint.GetAddress(), strconv.Itoa(int(endpoint.GetPort())))
		seen.members = append(seen.members, address)
		if member.GetIsAlive() && member.GetState() == gossip.MemberInfo_Leader {
			seen.leader = address
		}
	}
	return seen, err
}
