package planted

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/internal/testing/rig"
)

// Like the bugs, this needs a build of its own.
func TestThePromisesHoldUnderSmallBounds(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-tags", "smallbounds", "-run", "^TestPromises$", "./internal/testing/sim")
	cmd.Dir = rig.Root(t)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
