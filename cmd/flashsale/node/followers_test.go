package node

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/sqlite"
	"flashsale/events/storetest"
	"flashsale/projections/relay"
	pb "flashsale/proto/flashsale/v1"
)

func TestARelayThatIsForgottenHoldsUpNoPurge(t *testing.T) {
	store, err := sqlite.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	log, n, cursor := storetest.On(t, store), webhookControls{&Node{log: store}}, relay.Cursor(store)
	require.NoError(t, cursor.Begin(t.Context(), events.Position{}))
	log.Append(log.Stream(0), storetest.Purchases(1))
	require.False(t, cursor.Passed(t.Context(), log.Last()))

	var refusal *pb.Refusal
	require.ErrorAs(t, webhookControls{&Node{log: store, relay: new(relay.Relay)}}.Forget(t.Context(), relayName), &refusal)
	require.Equal(t, pb.Refusal_wrong_status, refusal.GetCode())
	require.NoError(t, n.Forget(t.Context(), relayName))
	require.True(t, cursor.Passed(t.Context(), log.Last()))
	require.ErrorAs(t, n.Forget(t.Context(), relayName), &refusal)
	require.Equal(t, pb.Refusal_not_found, refusal.GetCode())
}
