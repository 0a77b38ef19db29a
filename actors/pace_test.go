package actors

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	pb "flashsale/proto/flashsale/v1"
)

// pacedStore would rest for longer than any test, and notes after how many events it is asked to.
type pacedStore struct {
	*gatedStore
	asked chan int
}

func (s pacedStore) RestAfter(appended int) time.Duration {
	s.asked <- appended
	return time.Hour
}

func TestOnlyACrowdRestsAndOnlyWhileItKeepsComing(t *testing.T) {
	store := pacedStore{openStore(t), make(chan int, 100)}
	e := start(t, Config{Store: store})
	create(t, e, &pb.Terms{Stock: 100, Segments: 1, HoldSeconds: 3600})
	for i := range 5 {
		require.Nil(t, buy(t, e, fmt.Sprint("lone-", i)).GetRefusal())
	}
	require.Empty(t, store.asked)

	open := make(chan struct{})
	store.setGate(func() error { <-open; return nil })
	var crowd sync.WaitGroup
	for i := range 10 {
		crowd.Go(func() { buy(t, e, fmt.Sprint(i)) })
	}
	await(t, "the crowd to wait", func() bool { _, purchases := count(e); return purchases == 10 })
	close(open)
	crowd.Wait()
	require.NotEmpty(t, store.asked)
	require.Nil(t, buy(t, e, "straggler").GetRefusal())
}
