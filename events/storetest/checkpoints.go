package storetest

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"flashsale/events"
)

func checkpointsAreSwapped(l *Log) {
	name := strings.ToLower(l.sale)
	want := events.Checkpoint{Name: name}
	for _, value := range [][]byte{{0, 0xff}, nil, bytes.Repeat([]byte{7}, events.MaxCheckpointBytes), []byte("last")} {
		for _, wrong := range []int64{want.Version - 1, want.Version + 1} {
			_, err := l.Store.WriteCheckpoint(l.ctx, events.Checkpoint{Name: name, Version: wrong, Value: []byte("lost")})
			require.ErrorIs(l.t, err, events.ErrConflict)
		}
		got, err := l.Store.ReadCheckpoint(l.ctx, name)
		require.NoError(l.t, err)
		require.Equal(l.t, want.Version, got.Version)
		require.True(l.t, got.Name == name && bytes.Equal(want.Value, got.Value))

		want.Value = value
		want.Version, err = l.Store.WriteCheckpoint(l.ctx, want)
		require.NoError(l.t, err)
		require.Greater(l.t, want.Version, got.Version)
	}
	for _, bad := range []events.Checkpoint{{}, {Name: name + "A"}, {Name: name + "-big", Value: make([]byte, events.MaxCheckpointBytes+1)}} {
		_, err := l.Store.WriteCheckpoint(l.ctx, bad)
		require.Error(l.t, err)
		require.NotErrorIs(l.t, err, events.ErrConflict)
	}
}

func checkpointsAreNoEvents(l *Log) {
	name := strings.ToLower(l.sale)
	following := l.Follow(l.start, 2)
	sent := l.Append(l.Stream(0), Purchases(1))
	last := l.Last()
	for _, name := range []string{name + "-b", name + "-a"} {
		outcomes := together(4, func(int) error {
			_, err := l.Store.WriteCheckpoint(l.ctx, events.Checkpoint{Name: name})
			return err
		})
		require.Equal(l.t, []error{nil}, slices.DeleteFunc(outcomes, func(err error) bool { return errors.Is(err, events.ErrConflict) }))
	}
	names, err := l.Store.CheckpointNames(l.ctx, name)
	require.NoError(l.t, err)
	require.Equal(l.t, []string{name + "-a", name + "-b"}, names)
	names, err = l.Store.CheckpointNames(l.ctx, name+"-b")
	require.NoError(l.t, err)
	require.Equal(l.t, []string{name + "-b"}, names)
	require.Equal(l.t, last, l.Last())
	RequireEvents(l.t, append(sent, l.Append(l.Stream(0), Purchases(1))...), following())
}

func aSaleHasOneSeed(l *Log) {
	seeds := make([][]byte, 4)
	require.NoError(l.t, errors.Join(together(len(seeds), func(i int) (err error) {
		seeds[i], err = events.KeepSeed(l.ctx, l.Store, l.sale, []byte{byte(i)})
		return err
	})...))
	kept, err := events.KeepSeed(l.ctx, l.Store, l.sale, nil)
	require.NoError(l.t, err)
	require.Len(l.t, kept, 1)
	require.Equal(l.t, slices.Repeat([][]byte{kept}, len(seeds)), seeds)

	for range 2 {
		require.NoError(l.t, events.EraseSeed(l.ctx, l.Store, l.sale))
	}
	kept, err = events.KeepSeed(l.ctx, l.Store, l.sale, nil)
	require.NoError(l.t, err)
	require.Empty(l.t, kept)
}
