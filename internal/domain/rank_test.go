package domain_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"flashsale/internal/domain"
)

// Python's hashlib gave these values, for the seed 00 01 02 … 1f.
func TestARankIsTheLowestOfAsManyHashesAsItsWeight(t *testing.T) {
	seed := make([]byte, domain.SeedBytes)
	for i := range seed {
		seed[i] = byte(i)
	}
	for weight, want := range map[int32]string{
		0:  "a5d6f9a7b9d591f704f1fd809a8e2aa4d4ef555feee51b89a22f3178f9184ce0",
		1:  "a5d6f9a7b9d591f704f1fd809a8e2aa4d4ef555feee51b89a22f3178f9184ce0",
		2:  "883086472adff030b9177e6433119470c8dd8c707abfa71a5580a570b5b01905",
		3:  "436fe793712f7e3a75f3b25047bf859d7d80a4a5ceaa0a2864eb14915241934e",
		8:  "436fe793712f7e3a75f3b25047bf859d7d80a4a5ceaa0a2864eb14915241934e",
		16: "05999d92b87286ae5895e9f3e894d227c2ee2a5c9c38be32f066c3e0c704cd31",
	} {
		assert.Equal(t, want, fmt.Sprintf("%x", domain.DrawHash(seed, "u-1042", weight)), "weight %d", weight)
	}
}
