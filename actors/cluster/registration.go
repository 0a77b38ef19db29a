package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"flashsale/internal/wait"
)

const (
	renewalsPerLease = 6
	// expirySlack covers etcd's delay in removing what a lease held.
	expirySlack = 3 * time.Second
)

// registration keeps this node's record in etcd, and puts it back under a new lease whenever that has run out.
type registration struct {
	directory *directory
	asked     time.Duration
	logger    *slog.Logger
	meters    *meters
	changed   chan struct{}
	// missing asks for the record to be written although it has not changed.
	missing atomic.Bool

	mu      sync.Mutex
	wanted  record
	trouble error

	// These belong to the goroutine that keeps the registration.
	lease clientv3.LeaseID
	// ttl is what etcd last granted.
	ttl     time.Duration
	written record
}

func (r *registration) record() record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.wanted
}

func (r *registration) amend(change func(*record)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.wanted
	if change(&r.wanted); !reflect.DeepEqual(before, r.wanted) {
		wait.Signal(r.changed)
	}
}

func (r *registration) health() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trouble
}

// claim tries until the record is in place. It gives up on etcd after the time of a lease, and on an address that is
// taken once the lease of an earlier incarnation there would have run out.
func (r *registration) claim(ctx context.Context) error {
	deadline, awaitingAddress := time.Now().Add(r.ttl+expirySlack), false
	for {
		err := r.renew(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !errors.Is(err, errAddressTaken):
			err = r.directory.explain(err)
			r.note(err)
		case awaitingAddress:
			err = fmt.Errorf("--cluster-advertise %s: %w", r.record().Address, err)
		default:
			address := r.record().Address
			var expiry time.Duration
			if expiry, err = r.directory.expiryOf(ctx, func(other record) bool { return other.Address == address }); err == nil {
				r.logger.Info("waiting for the lease of an earlier node at this address to run out", "address", address, "at_most", expiry)
				deadline, awaitingAddress = time.Now().Add(expiry), true
				continue
			}
		}
		if err == nil || time.Now().After(deadline) || !wait.For(ctx, heartbeat) {
			return err
		}
	}
}

func (r *registration) renew(ctx context.Context) error {
	if err := r.extendLease(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, r.ttl*2/3)
	defer cancel()
	if r.lease == clientv3.NoLease {
		granted, err := r.directory.client.Grant(ctx, int64(r.asked/time.Second))
		if err != nil {
			return err
		}
		ttl := time.Duration(granted.TTL) * time.Second
		if ttl > r.ttl {
			r.logger.Info("etcd grants a longer lease than --cluster-lease, so a failover takes that long", "granted", ttl)
		}
		r.lease, r.ttl, r.written = granted.ID, ttl, record{}
	}
	if wanted := r.record(); r.missing.Swap(false) || !reflect.DeepEqual(wanted, r.written) {
		r.written = record{}
		if err := r.directory.put(ctx, wanted, r.lease); err != nil {
			return err
		}
		r.written = wanted
	}
	return nil
}

// extendLease forgets a lease that has run out. It gives up early enough to try another etcd endpoint in time.
func (r *registration) extendLease(ctx context.Context) error {
	if r.lease == clientv3.NoLease {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.ttl/3)
	defer cancel()
	_, err := r.directory.client.KeepAliveOnce(ctx, r.lease)
	if refusesToken(err) { // signIn has dropped the token, but cannot repeat a stream as it does a call.
		_, err = r.directory.client.KeepAliveOnce(ctx, r.lease)
	}
	if !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return err
	}
	r.logger.Warn("this node's lease ran out, so it registers again")
	r.meters.lapses.Inc()
	r.lease = clientv3.NoLease
	return nil
}

// keep outlasts any outage of etcd. It fails only if another node has taken this one's address.
func (r *registration) keep(ctx context.Context) error {
	ticker := time.NewTicker(r.asked / renewalsPerLease)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-r.changed:
		case <-ctx.Done():
			return nil
		}
		if err := r.claim(ctx); errors.Is(err, errAddressTaken) {
			return err
		}
	}
}

func (r *registration) note(trouble error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case trouble != nil && r.trouble == nil:
		r.logger.Warn("the lease cannot be renewed; selling goes on with the members last known", "error", trouble)
	case trouble == nil && r.trouble != nil:
		r.logger.Info("the lease is being renewed again")
	}
	r.trouble = trouble
}

// end removes the record now. If that fails, the lease does it a little later.
func (r *registration) end() {
	if r.lease == clientv3.NoLease {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if _, err := r.directory.client.Revoke(ctx, r.lease); err != nil {
		r.logger.Warn("this node stays listed until its lease runs out", "error", r.directory.explain(err))
	}
}
