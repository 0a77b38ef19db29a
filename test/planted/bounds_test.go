package planted

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

// Like the bugs, this needs a build of its own.
func TestThePromisesHoldUnderSmallBounds(t *testing.T) {
	rig.Slow(t)
	cmd := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-tags", "smallbounds", "-run", "^Test(Promises|Seeds.*)$", "./test/sim")
	cmd.Dir = rig.Root(t)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
