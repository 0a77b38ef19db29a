//go:build linux

package chaos

import (
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"flashsale/internal/testing/rig"
	"flashsale/internal/testing/rig/esdbdouble"
	"flashsale/internal/testing/rig/proxy"
)

// fault strikes a node or a server, lasts until there is proof that it has bitten, and ends.
type fault struct {
	name   string
	strike func(s *site, victim *node)
}

// untilBuyersHear counts only requests that were sent during the fault, since the last fault may still be answering.
func (s *site) untilBuyersHear(begin func(), codes ...string) {
	s.t.Helper()
	begin()
	began := time.Now()
	await(s.t, "buyers to hear "+strings.Join(codes, " or "), func() bool { return s.crowd.heard(began, codes) })
}

func (s *site) untilRefused(begin func()) {
	s.t.Helper()
	s.untilBuyersHear(begin, "busy", "outcome_unknown")
}

func (s *site) dropReplies(link *proxy.Proxy, codes ...string) {
	s.t.Helper()
	before := link.Dropped()
	s.untilBuyersHear(link.DropReplies, codes...)
	await(s.t, "replies to be dropped", func() bool { return link.Dropped() > before })
	link.Heal()
}

func (s *site) awaitTakeover(victim *node) {
	s.t.Helper()
	for _, n := range s.nodes {
		if n != victim {
			rig.Await(s.t, "the others to take over", func() error { return s.hasMetric(n, "flashsale_cluster_owners 2") })
		}
	}
	s.crowd.awaitSales(s.t)
}

var (
	kill = fault{"kill -9", func(s *site, victim *node) {
		s.untilBuyersHear(victim.Kill, noAnswer)
	}}
	dropAnswers = fault{"answers to buyers dropped", func(s *site, victim *node) {
		s.dropReplies(victim.front, noAnswer)
	}}
	restartPostgres = fault{"Postgres restarted", func(s *site, _ *node) {
		s.untilRefused(s.postgres.Stop)
		s.postgres.Restart(s.t)
	}}
)

var clusterFaults = []fault{
	kill, dropAnswers, restartPostgres,
	{"paused for longer than the lease", func(s *site, victim *node) {
		victim.Signal(syscall.SIGSTOP)
		s.awaitTakeover(victim)
		victim.Signal(syscall.SIGCONT)
	}},
	{"cut off from etcd", func(s *site, victim *node) {
		victim.toEtcd.Stall()
		s.awaitTakeover(victim) // The victim still sells, so its segments now have two activations.
		victim.toEtcd.Heal()
	}},
	{"cut off from the store", func(s *site, victim *node) {
		s.untilRefused(victim.toStore.Stall)
		victim.toStore.Heal()
	}},
	{"the store's replies dropped after their commits", func(s *site, victim *node) {
		s.dropReplies(victim.toStore, "busy", "outcome_unknown")
	}},
	{"cut off from its peers", func(s *site, victim *node) {
		victim.fromPeers.Stall()
		s.awaitTakeover(victim)
		victim.fromPeers.Heal()
	}},
	{"etcd restarted", func(s *site, victim *node) {
		complaints := func() int { return strings.Count(victim.Output(), "the lease cannot be renewed") }
		before := complaints()
		s.etcd.Stop()
		await(s.t, "a node to miss etcd", func() bool { return complaints() > before })
		s.crowd.awaitSales(s.t)
		s.etcd.Restart(s.t)
	}},
}

var embeddedFaults = []fault{
	kill, dropAnswers,
	{"a full disk", func(s *site, victim *node) {
		s.untilRefused(func() { limitFiles(s, victim, 0) })
		limitFiles(s, victim, unix.RLIM_INFINITY)
		require.False(s.t, victim.Exited())
	}},
	{"kill -9 on a full disk", func(s *site, victim *node) {
		s.untilRefused(func() { limitFiles(s, victim, 0) })
		victim.Kill()
	}},
}

// limitFiles fails every write beyond that size of a file, which needs no privilege, unlike a small file system.
func limitFiles(s *site, n *node, bytes uint64) {
	require.NoError(s.t, unix.Prlimit(n.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
}

var doubleFaults = []fault{
	kill,
	injected(esdbdouble.WrittenThenAborted), injected(esdbdouble.WrittenThenCut),
	injected(esdbdouble.AbortedUnwritten), injected(esdbdouble.WrittenLate),
	{"an outage of the log", func(s *site, _ *node) {
		s.untilRefused(s.esdb.Stop)
		s.esdb.Restart(s.t)
	}},
	{"replication stalled", func(s *site, _ *node) {
		s.untilRefused(func() { s.esdb.StallReplication(true) })
		s.esdb.StallReplication(false)
	}},
}

func injected(f esdbdouble.Fault) fault {
	return fault{"appends " + string(f), func(s *site, _ *node) {
		const appends = 3
		want := s.esdb.Fired(f) + appends
		s.esdb.Inject(f, appends)
		await(s.t, "appends to suffer it", func() bool { return s.esdb.Fired(f) >= want })
	}}
}
