package domain

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
)

const (
	// MaxEntries bounds the entries that wait in a sale. Each segment takes an equal part of it.
	MaxEntries = 16_000_000
	// SeedBytes is the length of a draw's seed.
	SeedBytes = 32
	// MaxWeight bounds the hashes of one entry of a draw.
	MaxWeight = 16
)

// DrawHash is an entry's rank in a draw, lowest first. It is published, so it never changes.
//
// It is the lowest of as many hashes as the entry's weight, where 0 counts as 1. The first is of the seed and the user id.
// Hash number i has a zero byte and the byte i after those. No user id has a zero byte, so no two buyers share a hash.
func DrawHash[Text string | []byte](seed []byte, userID Text, weight int32) [sha256.Size]byte {
	text := append(append(make([]byte, 0, 192), seed...), userID...)
	lowest := sha256.Sum256(text)
	for i := int32(1); i < min(weight, MaxWeight); i++ {
		if hash := sha256.Sum256(append(text, 0, byte(i))); bytes.Compare(hash[:], lowest[:]) < 0 {
			lowest = hash
		}
	}
	return lowest
}

// DrawRank and QueuedRank sort an item's waiting list, as bytes. Ties go to the lower segment, and then the lower ordinal.
func DrawRank(hash [sha256.Size]byte) []byte {
	return append([]byte{0}, hash[:]...)
}

// QueuedRank is DrawRank for an entry outside the draw, given its queued_at in microseconds.
func QueuedRank(queuedAt int64) []byte {
	return binary.BigEndian.AppendUint64([]byte{1}, uint64(queuedAt))
}
