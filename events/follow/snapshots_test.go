package follow

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"flashsale/events"
)

// sharedCheckpoints is one node's way to checkpoints in memory. It asks proceed before each call.
type sharedCheckpoints struct {
	events.Store
	all     map[string]events.Checkpoint
	proceed func() bool
}

var errCrashed = errors.New("the node has crashed")

func (s sharedCheckpoints) ReadCheckpoint(_ context.Context, name string) (events.Checkpoint, error) {
	if !s.proceed() {
		return events.Checkpoint{}, errCrashed
	}
	return events.Checkpoint{Name: name, Version: s.all[name].Version, Value: s.all[name].Value}, nil
}

func (s sharedCheckpoints) WriteCheckpoint(_ context.Context, c events.Checkpoint) (int64, error) {
	switch {
	case !s.proceed():
		return 0, errCrashed
	case s.all[c.Name].Version != c.Version:
		return 0, events.ErrConflict
	}
	c.Version++
	s.all[c.Name] = c
	return c.Version, c.Check()
}

func TestASnapshotOfAnySizeIsReadWholeWhileNodesSaveOthersAndCrash(t *testing.T) {
	var values [][]byte
	for i, size := range []int{1, partBytes - headerBytes, partBytes - headerBytes + 1, 2 * partBytes, 2 * partBytes, 3 * partBytes} {
		values = append(values, bytes.Repeat([]byte{byte(i)}, size))
	}
	random, all, seen := rand.New(rand.NewPCG(1, 2)), map[string]events.Checkpoint{}, map[int]bool{}
	check := func(read []byte, err error) {
		require.NoError(t, err)
		which := slices.IndexFunc(values, func(value []byte) bool { return bytes.Equal(value, read) })
		require.GreaterOrEqual(t, which, 0)
		seen[which] = true
	}
	anyValue := func() ([]byte, error) { return values[random.IntN(len(values))], nil } //nolint:unparam // write takes this type.
	steady := &snapshots{store: sharedCheckpoints{all: all, proceed: func() bool { return true }}, name: "big"}
	require.NoError(t, steady.write(t.Context(), time.Minute, anyValue))

	// A node starts, and then saves for ever. Each turn is one of its calls to the store.
	start := func() (turn func() (struct{}, bool), crash func()) {
		return iter.Pull(func(yield func(struct{}) bool) {
			s := &snapshots{store: sharedCheckpoints{all: all, proceed: func() bool { return yield(struct{}{}) }}, name: "big"}
			read, err := s.read(t.Context())
			if !errors.Is(err, errCrashed) {
				check(read, err)
			}
			for err == nil {
				err = s.write(t.Context(), time.Minute, anyValue)
			}
			require.ErrorIs(t, err, errCrashed)
		})
	}
	var turns [3]func() (struct{}, bool)
	var crashes [3]func()
	for n := range turns {
		turns[n], crashes[n] = start()
		defer func() { crashes[n]() }()
	}
	for range 500 {
		n := random.IntN(len(turns))
		for range 1 + random.IntN(8) {
			turns[n]()
		}
		if random.IntN(10) == 0 {
			crashes[n]()
			turns[n], crashes[n] = start()
		}
		check(steady.read(t.Context()))
	}
	require.Len(t, seen, len(values))
}

func TestASnapshotThatShrinksGivesItsRoomBack(t *testing.T) {
	all := map[string]events.Checkpoint{}
	s := &snapshots{store: sharedCheckpoints{all: all, proceed: func() bool { return true }}, name: "big"}
	for _, size := range []int{3 * partBytes, 2 * partBytes, 10} {
		require.NoError(t, s.write(t.Context(), time.Minute, func() ([]byte, error) { return make([]byte, size), nil }))
		kept := 0
		for _, c := range all {
			kept += len(c.Value)
		}
		require.Equal(t, headerBytes+size, kept)
	}
}
