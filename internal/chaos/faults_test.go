//go:build linux

package chaos

import (
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"flashsale/internal/rig"
	"flashsale/internal/rig/esdbdouble"
)

// fault strikes a node or a server, lasts until there is proof that it has bitten, and ends.
type fault struct {
	name   string
	strike func(s *site, victim *node)
}

// until keeps a fault going until a count has risen.
func (s *site) until(what string, count func() int64, begin func()) {
	s.t.Helper()
	before := count()
	begin()
	await(s.t, what, func() bool { return count() > before })
}

func (s *site) untilBuyersSuffer(begin func()) {
	s.t.Helper()
	s.until("buyers to go without an answer", s.crowd.unanswered.Load, begin)
}

func (s *site) untilRefused(begin func()) {
	s.t.Helper()
	s.until("buyers to be told 503", s.crowd.unavailable.Load, begin)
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
		s.untilBuyersSuffer(victim.Kill)
	}}
	dropAnswers = fault{"answers to buyers dropped", func(s *site, victim *node) {
		s.untilBuyersSuffer(victim.front.DropReplies)
		require.Positive(s.t, victim.front.Dropped())
		victim.front.Heal()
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
		s.untilRefused(victim.toStore.DropReplies)
		require.Positive(s.t, victim.toStore.Dropped())
		victim.toStore.Heal()
	}},
	{"cut off from its peers", func(s *site, victim *node) {
		victim.fromPeers.Stall()
		s.awaitTakeover(victim)
		victim.fromPeers.Heal()
	}},
	{"etcd restarted", func(s *site, victim *node) {
		complaints := func() int64 { return int64(strings.Count(victim.Output(), "the lease cannot be renewed")) }
		s.until("a node to miss etcd", complaints, s.etcd.Stop)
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
