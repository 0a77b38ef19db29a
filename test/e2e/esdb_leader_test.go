package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
)

func TestAnElectionInEventStoreDBFailsNoPurchaseAndLogsOneLine(t *testing.T) {
	t.Parallel()
	const members = 3
	double := esdbdouble.StartCluster(t, members)
	busy := serve(t, stores{data: t.TempDir(), events: double.URL()})
	idle := serve(t, stores{data: t.TempDir(), events: double.URL()})
	s := busy.sale(t, "drop")
	s.open(client.Terms{Stock: mostBuyers})
	crowd := s.startCrowd(4)
	for leader := range members {
		crowd.awaitMore(20)
		if killed := leader == 1; killed {
			double.StopNode(leader)
			double.Elect(leader + 1)
		} else {
			require.True(t, double.ShutDown(leader), "a node held up the election")
		}
		double.Restart(t)
		for _, node := range []*shop{busy, idle} {
			rig.Await(t, "the node to name the leader", func() error {
				return want(leader+1, strings.Count(node.Output(), "EventStoreDB has a new leader"))
			})
		}
	}
	crowd.awaitMore(20)
	crowd.stop()
	require.Empty(t, crowd.busy)
	require.Empty(t, crowd.inDoubt)
	crowd.requireKept(s)
	s.requireSound()
	require.NotRegexp(t, "WARN|ERROR", busy.Output()+idle.Output())
}

func TestANodeThatIsSellingOpensNoCallForAnAppend(t *testing.T) {
	t.Parallel()
	shop, double := serveOnDouble(t)
	s := shop.sale(t, "drop")
	s.open(client.Terms{Stock: mostBuyers})
	crowd := s.startCrowd(4)
	crowd.awaitMore(200)
	crowd.stop()
	require.Greater(t, double.Appends(), 200/4)
	require.Equal(t, 1, double.AppendCalls())
}
