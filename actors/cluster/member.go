package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	protocluster "github.com/asynkron/protoactor-go/cluster"
	"github.com/asynkron/protoactor-go/remote"

	"flashsale/actors"
	"flashsale/events"
	"flashsale/internal/certs"
	pb "flashsale/proto/flashsale/v1"
)

// routerName is how peers address each other. It has the format, so that no message reaches a node of another.
var routerName = fmt.Sprint("router-", events.FormatVersion)

// never turns gossip off, since etcd knows the members. Zero would panic.
const never = 100 * 365 * 24 * time.Hour

// member is this node in Proto.Actor's cluster.
type member struct {
	cluster *protocluster.Cluster
	router  *router
	hangUp  context.CancelFunc
	// identities are the library's member ids, by incarnation.
	identities map[string]string
}

// startMember listens for peers, and opens the router.
func startMember(c *protocluster.Cluster, config Config, security *certs.Source, local actors.Local, meters *meters, epochs *events.Epochs) (*member, error) {
	open, hangUp := context.WithCancel(context.Background())
	started := make(provider, 2)
	c.Config.Name, c.Config.ClusterProvider = config.Name, started
	c.Config.RemoteConfig = remoteConfig(open, config, security)
	c.Config.GossipInterval, c.Config.HeartbeatExpiration = never, never
	go func() {
		// StartMember panics on any error, and ends with a sleep that nobody needs to wait for.
		defer func() {
			if cause := recover(); cause != nil {
				started <- fmt.Errorf("--cluster-listen %s: %v", config.Listen, cause)
			}
		}()
		c.StartMember()
	}()
	if err := <-started; err != nil {
		hangUp()
		return nil, err
	}

	system, birth := c.ActorSystem, time.Now()
	m := &member{cluster: c, hangUp: hangUp, router: &router{
		incarnation: system.ID, address: system.Address(), local: local, meters: meters, epochs: epochs, links: map[string]*link{},
		clock:      func() time.Duration { return time.Since(birth) },
		queueFlush: func(l *link) { c.Remote.SendMessage(actor.NewPID(l.address, routerName), nil, flush{l}, nil, 0) },
	}}
	system.EventStream.Subscribe(func(event any) {
		if lost, ok := event.(*remote.EndpointTerminatedEvent); ok {
			for _, l := range m.router.linksTo(lost.Address) {
				l.interrupt()
			}
		}
	})
	system.ProcessRegistry.Add(inlet{m.router}, routerName)
	return m, nil
}

// inlet is the router as a process of Proto.Actor. It has no mailbox: the router never blocks, so each connection's
// reader runs it, and no peer's envelopes wait for another's.
type inlet struct{ router *router }

func (i inlet) SendUserMessage(_ *actor.PID, message any) {
	if envelope, ok := message.(*pb.Envelope); ok {
		i.router.receive(envelope)
	}
}

func (inlet) SendSystemMessage(*actor.PID, any) {}

func (inlet) Stop(*actor.PID) {}

// setMembers tells the library who is in the cluster. It ends the connections to those who have gone.
func (m *member) setMembers(records []record) {
	var members protocluster.Members
	identities := map[string]string{}
	for _, r := range records {
		// The library bars a departed id for ever, so a member that comes back gets a new one.
		id, known := m.identities[r.Incarnation]
		if !known {
			id = rand.Text()
		}
		identities[r.Incarnation] = id
		host, port := libraryAddress(r.Address)
		members = append(members, &protocluster.Member{Id: id, Host: host, Port: int32(port), Kinds: m.cluster.GetClusterKinds()})
	}
	if !maps.Equal(identities, m.identities) {
		m.identities = identities
		m.cluster.MemberList.UpdateClusterTopology(members)
	}
}

// drop ends a link, and its connection unless a later incarnation has the address.
func (m *member) drop(l *link) {
	m.router.drop(l)
	if len(m.router.linksTo(l.address)) == 0 {
		m.cluster.ActorSystem.EventStream.Publish(&remote.EndpointTerminatedEvent{Address: l.address})
	}
}

// stop avoids the library's graceful shutdown, which sleeps and races with senders.
func (m *member) stop() {
	m.cluster.Remote.Shutdown(false)
	for _, l := range m.router.allLinks() {
		m.drop(l)
	}
	m.hangUp()
	m.cluster.Gossip.Shutdown()
}

// provider reports that the library has started. The members then come from etcd through setMembers.
type provider chan error

func (p provider) StartMember(*protocluster.Cluster) error {
	p <- nil
	return nil
}

func (provider) StartClient(*protocluster.Cluster) error { return errors.ErrUnsupported }

func (provider) Shutdown(bool) error { return nil }

// flush waits in the unbounded queue of the library's writer, and becomes an envelope only when its turn comes.
// Until then calls stay in the link's bounded outbox, where they gather and are known not to have left.
type flush struct{ link *link }

func (f flush) Serialize() (remote.RootSerialized, error) {
	return wireEnvelope{f.link.collect()}, nil
}

// wireEnvelope travels as its envelope, and arrives as that.
type wireEnvelope struct{ *pb.Envelope }

func (wireEnvelope) Deserialize() (remote.RootSerializable, error) { return nil, errors.ErrUnsupported }
