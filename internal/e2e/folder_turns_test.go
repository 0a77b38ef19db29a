package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/internal/client"
)

func TestTheReleasedBinaryAndThisOneTakeTurnsOnAFolder(t *testing.T) {
	t.Parallel()
	shop := serve(t, embedded(t))
	s := shop.sale(t, "drop")
	s.open(client.Terms{Stock: 10})
	first := s.hold("a")

	shop.RestartReleased(t)
	require.Equal(t, first, s.read(first.ID))
	second := s.hold("b")

	shop.RestartCurrent(t)
	require.Equal(t, second, s.read(second.ID))
	s.hold("c")
	s.requireSound()
}
