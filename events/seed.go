package events

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
)

// SeedPrefix begins the name of each checkpoint that holds the seed of a draw. As a checkpoint, the seed is in every
// backup and replica of the log, and no follower sees it.
const SeedPrefix = "seed-"

// SeedName hashes the sale's id, which may have characters that a checkpoint's name may not.
func SeedName(sale string) string {
	return fmt.Sprintf("%s%x", SeedPrefix, sha256.Sum256([]byte(sale)))
}

// KeepSeed returns the seed that the store has for a sale. If it has none, it first stores candidate, unless that is
// empty. So all who race to give a sale its seed get the same one.
func KeepSeed(ctx context.Context, store Store, sale string, candidate []byte) ([]byte, error) {
	for {
		stored, err := store.ReadCheckpoint(ctx, SeedName(sale))
		if err != nil || len(stored.Value) > 0 || len(candidate) == 0 {
			return stored.Value, err
		}
		stored.Value = candidate
		if _, err := store.WriteCheckpoint(ctx, stored); err == nil {
			return candidate, nil
		} else if !errors.Is(err, ErrConflict) {
			return nil, err
		}
	}
}

// EraseSeed removes the seed of a purged sale, if it has one. It comes before the removal of the events, since that is
// the step which is repeated until it is done.
func EraseSeed(ctx context.Context, store Store, sale string) error {
	stored, err := store.ReadCheckpoint(ctx, SeedName(sale))
	if err == nil && len(stored.Value) > 0 {
		stored.Value = nil
		_, err = store.WriteCheckpoint(ctx, stored)
	}
	if err != nil && !errors.Is(err, ErrConflict) { // A conflict is with another process that has erased it.
		return fmt.Errorf("erase the seed of %s: %w", sale, err)
	}
	return nil
}
