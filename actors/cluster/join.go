package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	protocluster "github.com/asynkron/protoactor-go/cluster"

	"flashsale/actors"
)

// Join implements actors.Peers. The node takes actors only once it has exchanged messages with those that have them.
func (p *Peers) Join(ctx context.Context, member *protocluster.Cluster, local actors.Local) (err error) {
	if p.member, err = startMember(member, p.config, p.peerTLS, local, p.meters); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Close())
		}
	}()
	if err := p.enrol(ctx); err != nil {
		return err
	}
	chores, stop := context.WithCancel(context.WithoutCancel(ctx))
	p.stopChores = stop
	p.startChores(chores)
	if err := p.awaitListed(ctx, joining); err != nil {
		return err
	}
	if err := p.checkLog(ctx); err != nil {
		return err
	}
	p.warnOfTwins(ctx)
	if err := p.meetOwners(ctx); err != nil {
		return err
	}
	p.startVital(chores, p.guardLog)
	p.registration.amend(func(r *record) { r.State = serving })
	if err := p.awaitListed(ctx, serving); err != nil {
		return err
	}
	if p.config.Log != nil {
		p.chores.Go(func() { p.probeLog(chores) })
	}
	return nil
}

func (p *Peers) enrol(ctx context.Context) error {
	d, err := openDirectory(p.config, p.etcdTLS)
	if err != nil {
		return err
	}
	self := record{Incarnation: p.member.office.incarnation, Address: p.member.office.address, Cluster: p.config.Name, State: joining}
	p.registration = &registration{
		directory: d, ttl: p.config.Lease, logger: p.config.Logger, meters: p.meters, changed: make(chan struct{}, 1), wanted: self,
	}
	// Unlike claim, a read fails with one message, and one that says why etcd does not answer.
	if _, err := d.list(ctx, d.prefix); err != nil {
		return err
	}
	return p.registration.claim(ctx)
}

func (p *Peers) startChores(ctx context.Context) {
	p.steward = &steward{
		member: p.member, registration: p.registration, logger: p.config.Logger, view: &p.view,
		listings: make(chan listing), review: make(chan struct{}, 1), roster: roster{self: p.member.office.incarnation},
	}
	p.chores.Go(func() { p.steward.follow(ctx) })
	p.chores.Go(func() { p.steward.run(ctx) })
	p.startVital(ctx, p.registration.keep)
}

// startVital starts a chore whose error must stop the node.
func (p *Peers) startVital(ctx context.Context, chore func(context.Context) error) {
	p.chores.Go(func() {
		if err := chore(ctx); err != nil {
			select {
			case p.failed <- err:
			default:
			}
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
