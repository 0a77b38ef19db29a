package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	protocluster "github.com/asynkron/protoactor-go/cluster"

	"flashsale/actors"
	"flashsale/events"
	"flashsale/internal/wait"
)

// CheckFormats fails if the cluster has a member of another format. It only reads etcd, so a node calls it before it
// opens the log or the views. A member that has been killed stays listed until its lease runs out, hence the wait.
func (p *Peers) CheckFormats(ctx context.Context) error {
	d, err := p.connect()
	if err != nil {
		return err
	}
	expiry, err := d.expiryOf(ctx, record.hasOtherFormat)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(expiry); ; {
		members, err := d.list(ctx, d.prefix)
		other := slices.IndexFunc(members.records, record.hasOtherFormat)
		if other < 0 {
			return err
		}
		if time.Now().After(deadline) || !wait.For(ctx, heartbeat) {
			r := members.records[other]
			return fmt.Errorf("the node at %s in cluster %q runs a release of format %d, and this one has format %d; "+
				"they cannot share a cluster, so take a backup, stop every node, and start the new ones",
				r.Address, p.config.Name, max(1, r.Format), events.FormatVersion)
		}
	}
}

// connect makes one client, since each signs in to etcd, which is slow to check a password.
func (p *Peers) connect() (*directory, error) {
	if p.directory == nil {
		d, err := openDirectory(p.config, p.etcdTLS)
		if err != nil {
			return nil, err
		}
		p.directory = d
	}
	return p.directory, nil
}

// Join implements actors.Peers. The node takes actors only once it has exchanged messages with those that have them.
func (p *Peers) Join(ctx context.Context, member *protocluster.Cluster, local actors.Local, log events.Store) (err error) {
	p.log = log
	if p.member, err = startMember(member, p.config, p.peerCerts, local, p.meters, log.Epochs()); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Close())
		}
	}()
	if err := p.registerInEtcd(ctx); err != nil {
		return err
	}
	tasks, stop := context.WithCancel(context.WithoutCancel(ctx))
	p.stopTasks = stop
	p.startTasks(tasks)
	if err := p.awaitListed(ctx, joining); err != nil {
		return err
	}
	if err := p.checkLog(ctx); err != nil {
		return err
	}
	p.warnOfOtherClusters(ctx)
	if err := p.meetOwners(ctx); err != nil {
		return err
	}
	p.startCritical(tasks, p.guardLog)
	p.registration.amend(func(r *record) { r.State = serving })
	if err := p.awaitListed(ctx, serving); err != nil {
		return err
	}
	p.tasks.Go(func() { p.probeLog(tasks) })
	return nil
}

func (p *Peers) registerInEtcd(ctx context.Context) error {
	d, err := p.connect()
	if err != nil {
		return err
	}
	self := record{Incarnation: p.member.router.incarnation, Address: p.member.router.address, Cluster: p.config.Name, State: joining}
	self.Format = events.FormatVersion
	p.registration = &registration{
		directory: d, asked: p.config.Lease, ttl: p.config.Lease, logger: p.config.Logger, meters: p.meters, changed: make(chan struct{}, 1), wanted: self,
	}
	return p.registration.claim(ctx)
}

func (p *Peers) startTasks(ctx context.Context) {
	p.membership = &membership{
		member: p.member, registration: p.registration, logger: p.config.Logger, view: &p.view,
		listings: make(chan listing), review: make(chan struct{}, 1), roster: roster{self: p.member.router.incarnation},
	}
	p.tasks.Go(func() { p.membership.follow(ctx) })
	p.tasks.Go(func() { p.membership.run(ctx) })
	p.startCritical(ctx, p.registration.keep)
}

// startCritical starts a task whose error must stop the node.
func (p *Peers) startCritical(ctx context.Context, task func(context.Context) error) {
	p.tasks.Go(func() {
		if err := task(ctx); err != nil {
			select {
			case p.failed <- err:
			default:
			}
		}
	})
}

func (p *Peers) awaitListed(ctx context.Context, wanted state) error {
	ctx, cancel := context.WithTimeout(ctx, 2*etcdTimeout)
	defer cancel()
	if !wait.Until(ctx, pollInterval, func() bool { return p.view.Load().state == wanted }) {
		return p.registration.directory.explain(ctx.Err())
	}
	return nil
}

// meetOwners waits until each owner answers or, being dead, loses its lease. If only some answer, the node joins,
// and the members' reports settle who stays.
func (p *Peers) meetOwners(ctx context.Context) error {
	expiry, err := p.directory.expiryOf(ctx, func(r record) bool { return r.State == serving })
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, expiry+echoTimeout)
	defer cancel()
	wait.Until(bounded, pollInterval, func() bool { return len(p.view.Load().unreached()) == 0 })
	v := p.view.Load()
	if unreached := v.unreached(); ctx.Err() == nil && len(unreached) > 0 && len(unreached) == len(v.placement) {
		return fmt.Errorf("no messages pass between this node at %s and the nodes at %s: check --cluster-advertise, "+
			"the firewall, and that all nodes have certificates from one --cluster-ca", p.member.router.address, strings.Join(unreached, ", "))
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
