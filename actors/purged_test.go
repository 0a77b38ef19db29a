package actors

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "flashsale/proto/flashsale/v1"
)

func TestTheActorsOfAPurgedSaleLeaveMemory(t *testing.T) {
	t.Parallel()
	e := start(t, Config{Store: openStore(t)})
	create(t, e, &pb.Terms{Stock: 10, Segments: 10, HoldSeconds: 60, EndsAt: timestamppb.New(time.Now().Add(-time.Hour))})
	require.NoError(t, e.Purge("s"))
	await(t, "the actors to leave", func() bool {
		actors, _ := count(e)
		return actors == 0
	})
}
