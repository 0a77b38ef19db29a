package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/cluster"

	"flashsale/events"
	pb "flashsale/proto/flashsale/v1"
)

// Peers are the other nodes of a cluster. A single node has none.
type Peers interface {
	// Join completes member's configuration with a provider and a transport, and starts it. The member already has
	// its kinds and its identity lookup, which activates actors on this node only.
	Join(ctx context.Context, member *cluster.Cluster, local Local) error

	// Owns reports whether this node should run an actor. Every request asks, so it must be quick.
	Owns(actor events.Stream) bool

	// Send passes a request to the actor's owner without blocking, and calls answer exactly once. If the request
	// cannot have arrived, the reply is busy; if it may have, outcome_unknown. Both set Resend where another
	// attempt may find a new owner.
	Send(actor events.Stream, request *pb.Request, answer func(*pb.Reply))

	// Leave gives up this node's actors to the others. Send works until Close.
	Leave(ctx context.Context) error

	Close() error
}

// Local is this node's actors, as its peers see them.
type Local interface {
	// Deliver passes a request to an actor of this node without blocking, and calls answer, which must not block,
	// exactly once. For an actor that the node does not own, the reply is busy with Resend.
	Deliver(actor events.Stream, request *pb.Request, answer func(*pb.Reply))

	// Rebalance drains and stops the actors that this node no longer owns. It does not wait for them.
	Rebalance()
}

// EpochPeers are Peers that tell each other which histories of the log have ended.
type EpochPeers interface {
	Peers
	// AwaitInformed returns once the others know what state does, or have had their time to. They then sell nothing
	// more from a history that this node has left.
	AwaitInformed(ctx context.Context, state events.EpochState)
}
