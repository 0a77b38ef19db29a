package cluster

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"flashsale/internal/wait"
)

const (
	// keyRoot is followed by the cluster's name, a slash and a member's address.
	keyRoot     = "/flashsale/members/"
	etcdTimeout = 5 * time.Second
)

var errAddressTaken = errors.New("another running node advertises the same address")

// directory is the cluster's part of etcd.
type directory struct {
	client *clientv3.Client
	prefix string
	// name has no password.
	name string
	// lastFailure is gRPC's account of why a call failed, which the client reduces to "deadline exceeded".
	lastFailure atomic.Pointer[string]
}

func openDirectory(config Config, security *tls.Config) (*directory, error) {
	d := &directory{prefix: keyRoot + config.Name + "/", name: "etcd at " + strings.Join(config.Etcd, ",")}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: config.Etcd, TLS: security,
		DialTimeout: etcdTimeout, DialKeepAliveTime: keepaliveTime, DialKeepAliveTimeout: keepaliveTimeout,
		DialOptions: append(signInOptions(config.EtcdUser, config.EtcdPassword),
			grpc.WithNoProxy(), redial, grpc.WithChainUnaryInterceptor(d.noteFailure)),
		Logger: zap.NewNop(),
	})
	d.client = client
	return d, d.explain(err)
}

func (d *directory) noteFailure(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if err != nil {
		d.lastFailure.Store(new(status.Convert(err).Message()))
	} else {
		d.lastFailure.Store(nil)
	}
	return err
}

// explain names the server in an error.
func (d *directory) explain(err error) error {
	if err == nil {
		return nil
	}
	if !errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s: %w", d.name, err)
	}
	if cause := d.lastFailure.Load(); cause != nil {
		return fmt.Errorf("%s does not answer: %s", d.name, *cause)
	}
	return fmt.Errorf("%s does not answer: %w", d.name, err)
}

func (d *directory) list(ctx context.Context, prefix string) (listing, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	response, err := d.client.Get(ctx, prefix, clientv3.WithPrefix())
	if err != nil {
		return listing{}, d.explain(err)
	}
	l := listing{revision: response.Header.GetRevision()}
	for _, pair := range response.Kvs {
		// What is no record is no member, and every node passes over it alike.
		r := record{since: pair.CreateRevision, lease: clientv3.LeaseID(pair.Lease)}
		if json.Unmarshal(pair.Value, &r) == nil && r.Incarnation != "" && strings.HasSuffix(string(pair.Key), "/"+r.Address) {
			l.records = append(l.records, r)
		}
	}
	return l, nil
}

// expiryOf is how long the chosen members may stay listed if they have died. Their leases can be longer than this
// node's: they may have asked for more, and etcd grants no less than one and a half election timeouts.
func (d *directory) expiryOf(ctx context.Context, chosen func(record) bool) (time.Duration, error) {
	members, err := d.list(ctx, d.prefix)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	var seconds int64
	for _, r := range members.records {
		if !chosen(r) {
			continue
		}
		lease, err := d.client.TimeToLive(ctx, r.lease)
		if err != nil {
			return 0, d.explain(err)
		}
		seconds = max(seconds, lease.GrantedTTL, lease.TTL) // A new leader of etcd extends every lease.
	}
	return time.Duration(seconds)*time.Second + expirySlack, nil
}

// awaitChange returns once the members may differ from those at a revision. It does not trust a quiet watch for
// long: one on a restored etcd waits for a revision that is yet to come.
func (d *directory) awaitChange(ctx context.Context, revision int64) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdTimeout)
	defer cancel()
	if change := <-d.client.Watch(ctx, d.prefix, clientv3.WithPrefix(), clientv3.WithRev(revision+1)); len(change.Events) == 0 {
		wait.For(ctx, heartbeat)
	}
}

// put writes a record under a lease, unless its address is held under another.
func (d *directory) put(ctx context.Context, r record, lease clientv3.LeaseID) error {
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	key := d.prefix + r.Address
	write := clientv3.OpPut(key, string(value), clientv3.WithLease(lease))
	ifOurs := clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.LeaseValue(key), "=", lease)}, []clientv3.Op{write}, nil)
	response, err := d.client.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).Then(write).Else(ifOurs).Commit()
	if err == nil && !response.Succeeded && !response.Responses[0].GetResponseTxn().GetSucceeded() {
		return errAddressTaken
	}
	return err
}
