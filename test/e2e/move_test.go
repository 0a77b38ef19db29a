package e2e

import (
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/rig"
)

func (s *shop) stop(t *testing.T) {
	t.Helper()
	s.Signal(syscall.SIGTERM)
	require.Zero(t, s.Wait())
}

func TestAMoveUnderACrowdLeavesOneLogThatSells(t *testing.T) {
	t.Parallel()
	for _, stack := range stacks {
		t.Run(stack.name, func(t *testing.T) {
			t.Parallel()
			old, target := serve(t, stack.start(t)(t)), embedded(t)
			s := old.sale(t, "drop")
			s.open(crowdTerms)
			copyLog(t, old.stores, target)
			told := s.buyUntil(old.Exited)
			require.Contains(t, copyLog(t, old.stores, target, "--move"), "Start the nodes on the target")
			require.Equal(t, 1, old.Wait())
			require.Contains(t, old.Output(), "has been moved")

			moved := serve(t, target)
			s = moved.sale(t, s.id)
			ids := told()
			require.NotEmpty(t, ids)
			for _, id := range ids {
				require.Equal(t, "held", s.read(id).Status)
			}
			s.hold("afterwards")
			s.requireSound()

			for _, flags := range [][]string{nil, {"--recover"}} {
				code, output := run(t, append(append([]string{"serve", "--listen", rig.FreeAddress(t)}, old.stores.flags()...), flags...)...)
				require.Equal(t, 1, code)
				require.Contains(t, output, "has been moved")
			}
			code, output := run(t, "copy", "--move", "--from", old.stores.log(), "--to", t.TempDir())
			require.Equal(t, 1, code)
			require.Contains(t, output, "moved to another target")
		})
	}
}

// buyUntil has a few buyers go on until done, and returns what waits for the last ids that each was told.
func (s *sale) buyUntil(done func() bool) (told func() []string) {
	const buyers, kept = 4, 25
	var buying sync.WaitGroup
	var ids [buyers][]string
	for b := range buyers {
		buying.Go(func() {
			for i := b; !done() && s.Context().Err() == nil; i += buyers {
				if r, _, err := s.api.Reserve(s.Context(), s.id, client.Purchase{UserID: buyer(i)}); err == nil {
					ids[b] = append(ids[b], r.ID)
				}
			}
		})
	}
	return func() (last []string) {
		buying.Wait()
		for _, own := range ids {
			last = append(last, own[max(0, len(own)-kept):]...)
		}
		return last
	}
}
