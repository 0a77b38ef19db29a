package formats

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

func TestADrawThatIsPendingAtTheUpgradeGetsItsCommitment(t *testing.T) {
	t.Parallel()
	node := releaseOf(2).Serve(t, "--data", t.TempDir())
	api, ctx := connect(t, node), t.Context()
	_, _, err := api.CreateSale(ctx, "drop", client.Terms{Stock: 1, DrawOpensAt: time.Now().Add(-time.Hour), StartsAt: time.Now().Add(time.Hour)})
	require.NoError(t, err)
	_, _, err = api.Reserve(ctx, "drop", client.Purchase{UserID: "ann", Wait: true})
	require.NoError(t, err)
	stop(t, node)

	node.RestartCurrent(t)
	awaitDraw := func(done func(client.Draw) bool) (draw client.Draw) {
		rig.Await(t, "the draw route", func() (err error) {
			if draw, err = api.Draw(ctx, "drop"); err == nil && !done(draw) {
				return errors.New("not yet")
			}
			return err
		})
		return draw
	}
	promised := awaitDraw(func(d client.Draw) bool { return d.Commitment != "" })
	node.Restart(t)
	_, err = api.ChangeTerms(ctx, "drop", client.Patch{StartsAt: &client.Moment{At: time.Now()}})
	require.NoError(t, err)
	seed, err := hex.DecodeString(awaitDraw(func(d client.Draw) bool { return d.Seed != "" }).Seed)
	require.NoError(t, err)
	require.Equal(t, promised.Commitment, fmt.Sprintf("%x", sha256.Sum256(seed)))
	report, err := api.Audit(ctx, "drop")
	require.NoError(t, err)
	require.True(t, report.OK, report.Findings)
}
