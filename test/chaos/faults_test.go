//go:build linux

package chaos

import (
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"flashsale/test/rig/hookrig"
	"flashsale/test/rig/proxy"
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

var (
	kill = fault{"kill -9", func(s *site, victim *node) {
		s.untilBuyersHear(victim.Kill, noAnswer)
	}}
	dropAnswers = fault{"answers to buyers dropped", func(s *site, victim *node) {
		s.dropReplies(victim.front, noAnswer)
	}}
	failWebhook = fault{"the webhook's receiver fails, and a node is killed", func(s *site, victim *node) {
		s.receiver.Answer(hookrig.Always(http.StatusServiceUnavailable))
		s.receiver.AwaitAttempts(len(s.receiver.Attempts()) + 1)
		kill.strike(s, victim)
		s.receiver.Answer(hookrig.Always(http.StatusNoContent))
	}}
)

var embeddedFaults = []fault{
	kill, dropAnswers, failWebhook,
	{"files cannot grow", func(s *site, victim *node) {
		s.untilRefused(func() { limitFiles(s, victim, 0) })
		limitFiles(s, victim, unix.RLIM_INFINITY)
		require.False(s.t, victim.Exited())
	}},
	{"kill -9 while files cannot grow", func(s *site, victim *node) {
		s.untilRefused(func() { limitFiles(s, victim, 0) })
		victim.Kill()
	}},
}

// limitFiles fails every write beyond that size of a file, which needs no privilege, unlike a small file system.
func limitFiles(s *site, n *node, bytes uint64) {
	require.NoError(s.t, unix.Prlimit(n.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
}

var smallDiskFaults = []fault{
	{"a full disk", func(s *site, victim *node) {
		s.untilRefused(func() { s.disk.Fill(s.t) })
		s.disk.Free(s.t)
		require.False(s.t, victim.Exited())
	}},
	{"kill -9 on a full disk", func(s *site, victim *node) {
		s.untilRefused(func() { s.disk.Fill(s.t) })
		victim.Kill()
		s.disk.Free(s.t)
	}},
}
