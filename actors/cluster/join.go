package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	protocluster "github.com/asynkron/protoactor-go/cluster"

	"flashsale/actors"
	"flashsale/events"
)

// Join implements actors.Peers. The node takes actors only once it has exchanged messages with those that have them.
func (p *Peers) Join(ctx context.Context, member *protocluster.Cluster, local actors.Local) (err error) {
	log, err := logIdentity(ctx, p.config.Log)
	if err != nil {
		return err
	}
	if p.member, err = startMember(member, p.config, p.peerTLS, local, p.meters); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Close())
		}
	}()
	if err := p.enrol(ctx, log); err != nil {
		return err
	}
	p.startChores(context.WithoutCancel(ctx))
	if err := p.meetOwners(ctx); err != nil {
		return err
	}
	p.registration.amend(func(r *record) { r.State = serving })
	return p.awaitListed(ctx, serving)
}

// logIdentity is the id of the event that gave a log its first format.
func logIdentity(ctx context.Context, log events.StreamReader) (identity string, err error) {
	if log == nil {
		return "", nil
	}
	err = log.ReadStream(ctx, events.FormatStream(), 0, func(page []events.Recorded) error {
		if identity == "" {
			identity = page[0].ID.String()
		}
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("identify the event log: %w", err)
	}
	return identity, nil
}

func (p *Peers) enrol(ctx context.Context, log string) error {
	d, err := openDirectory(p.config, p.etcdTLS)
	if err != nil {
		return err
	}
	self := record{Incarnation: p.member.office.incarnation, Address: p.member.office.address, Log: log, State: joining}
	p.registration = &registration{
		directory: d, ttl: p.config.Lease, logger: p.config.Logger, meters: p.meters, changed: make(chan struct{}, 1), wanted: self,
	}
	// A first read gives etcd longer to answer than a renewal does.
	if _, err := d.list(ctx, d.prefix); err != nil {
		return err
	}
	if err := p.registration.claim(ctx); err != nil {
		return err
	}
	return p.checkLog(ctx, self)
}

// checkLog runs after registering, so that of two nodes that start together at least the later sees the other.
func (p *Peers) checkLog(ctx context.Context, self record) error {
	if self.Log == "" {
		return nil
	}
	d := p.registration.directory
	ours, err := d.list(ctx, d.prefix)
	if err != nil {
		return err
	}
	registered, _ := find(ours.records, self.Incarnation)
	for _, r := range ours.records {
		if r.Log != "" && r.Log != self.Log && r.since < registered.since {
			return fmt.Errorf("the node at %s in cluster %q writes to another event log: check --events, or choose another --cluster-name", r.Address, p.config.Name)
		}
	}
	// etcd may forbid this node to read about other clusters. A copy of a log looks the same, so this only warns.
	all, _ := d.list(ctx, keyRoot)
	for _, r := range all.records {
		if _, mate := find(ours.records, r.Incarnation); !mate && r.Log == self.Log && r.since <= ours.revision {
			p.config.Logger.Warn("a node with another --cluster-name writes to this event log or to a copy of it; "+
				"two clusters on one log fight over every segment", "node", r.Address)
		}
	}
	return nil
}

func (p *Peers) startChores(ctx context.Context) {
	p.steward = &steward{
		member: p.member, registration: p.registration, logger: p.config.Logger, view: &p.view,
		listings: make(chan listing), review: make(chan struct{}, 1), roster: roster{self: p.member.office.incarnation},
	}
	ctx, p.stopChores = context.WithCancel(ctx)
	p.chores.Go(func() { p.steward.follow(ctx) })
	p.chores.Go(func() { p.steward.run(ctx) })
	p.chores.Go(func() {
		if err := p.registration.keep(ctx); err != nil {
			p.failed <- err
		}
	})
}

func (p *Peers) awaitListed(ctx context.Context, wanted state) error {
	ctx, cancel := context.WithTimeout(ctx, 2*etcdPatience)
	defer cancel()
	if !await(ctx, func() bool { return p.view.Load().state == wanted }) {
		return p.registration.directory.explain(ctx.Err())
	}
	return nil
}

// meetOwners waits until each owner answers or, being dead, loses its lease. If only some answer, the node joins,
// and the members' reports settle who stays.
func (p *Peers) meetOwners(ctx context.Context) error {
	if err := p.awaitListed(ctx, joining); err != nil {
		return err
	}
	patience, cancel := context.WithTimeout(ctx, p.config.Lease+expirySlack+echoPatience)
	defer cancel()
	await(patience, func() bool { return len(p.view.Load().unreached()) == 0 })
	v := p.view.Load()
	if unreached := v.unreached(); ctx.Err() == nil && len(unreached) > 0 && len(unreached) == len(v.placement) {
		return fmt.Errorf("no messages pass between this node at %s and the nodes at %s: check --cluster-advertise, "+
			"the firewall, and that all nodes have certificates from one --cluster-ca", p.member.office.address, strings.Join(unreached, ", "))
	}
	return ctx.Err()
}

// unreached lists the addresses of the other owners that do not answer.
func (v *view) unreached() (addresses []string) {
	for _, s := range v.placement {
		if s.link != nil && !s.link.status().up {
			addresses = append(addresses, s.address)
		}
	}
	return addresses
}
