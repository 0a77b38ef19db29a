// Package beacon checks the rounds of a drand chain, and derives a draw's seed from one. It does no I/O.
//
// A round is the chain's BLS signature of the round's number. Exactly one signature is valid, and nobody can make it
// before enough of the chain's operators have signed their shares, which they do when the round is due.
package beacon

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cloudflare/circl/sign/bls"
)

// SignatureBytes is the length of a signature in its compressed form.
const SignatureBytes = 48

const (
	// firstRoundAt and period are quicknet's schedule, in Unix seconds.
	firstRoundAt, period = 1692803367, 3
	// margin lies between the close of a draw and its round, so that a node with a slow clock takes no entry from
	// someone who knows the seed.
	margin = 10 * time.Second

	quicknetHash = "52db9ba70e0cc0f6eaf7803dd07447a1f5477735fd3f661792ba94600c84e971"
	quicknetKey  = "83cf0f2896adee7eb8b5f01fcad3912212c437e0073e911fb90022d3e760183c8c4b450b6a0a6c3ac6a5776a2d106451" +
		"0d1fec758c921cc22b0e17e63aaf4bcb5ed66304de9cf809bd274ca73bab4af5a6e9c76a4bc09e76eae8991ef5ece45a"
)

// Chain is a drand chain with quicknet's schedule and scheme, bls-unchained-g1-rfc9380.
type Chain struct {
	// Hash names the chain at a relay.
	Hash string
	// Key is a function, since decoding one takes milliseconds, which a node's start need not spend.
	Key func() *bls.PublicKey[bls.KeyG2SigG1]
}

// Quicknet is the public chain that draws use.
func Quicknet() *Chain { return &Chain{Hash: quicknetHash, Key: decodedQuicknetKey} }

var decodedQuicknetKey = sync.OnceValue(func() *bls.PublicKey[bls.KeyG2SigG1] {
	key := new(bls.PublicKey[bls.KeyG2SigG1])
	encoded, _ := hex.DecodeString(quicknetKey)
	if err := key.UnmarshalBinary(encoded); err != nil {
		panic(err)
	}
	return key
})

// RoundFor is the round of a draw: the first that is due at least 10 s after the sale's start.
func RoundFor(startsAt time.Time) int64 {
	earliest := startsAt.Add(margin)
	round := max(1, 1+(earliest.Unix()-firstRoundAt)/period)
	if DueAt(round).Before(earliest) {
		round++
	}
	return round
}

// DueAt is when the chain publishes a round. Rounds count from 1.
func DueAt(round int64) time.Time {
	return time.Unix(firstRoundAt+period*(round-1), 0).UTC()
}

// Message is what the chain signs for a round.
func Message(round int64) []byte {
	hash := sha256.Sum256(binary.BigEndian.AppendUint64(nil, uint64(round)))
	return hash[:]
}

// Verify fails unless signature is the chain's for that round.
func (c *Chain) Verify(round int64, signature []byte) error {
	// The library also takes the uncompressed form of the same point, which would hash to a second valid seed.
	if len(signature) != SignatureBytes {
		return fmt.Errorf("the signature has %d bytes, and must have %d", len(signature), SignatureBytes)
	}
	if !bls.Verify(c.Key(), Message(round), signature) {
		return fmt.Errorf("the signature is not the beacon's for round %d", round)
	}
	return nil
}

// Seed is the seed of a sale's draw. The id keeps sales that share a round from sharing their winners.
func Seed(signature []byte, saleID string) []byte {
	seed := sha256.Sum256(slices.Concat(signature, []byte(saleID)))
	return seed[:]
}
