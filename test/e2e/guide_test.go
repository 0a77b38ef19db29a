package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func needPrograms(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			rig.Missing(t, program)
		}
	}
}

func manualPage(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(rig.Root(t), "docs", name))
	require.NoError(t, err)
	return string(page)
}

func TestTheShopGuideRunsAsWritten(t *testing.T) {
	t.Parallel()
	runAsWritten(t, manualPage(t, "shop-guide.md"))
}

// runAsWritten runs the sh blocks of some Markdown as one script in an empty folder, on free ports.
// The script must succeed, and print exactly the text blocks.
func runAsWritten(t *testing.T, markdown string) {
	t.Helper()
	needPrograms(t, "bash", "curl", "jq", "openssl", "python3")
	blocks := map[string]string{}
	for _, block := range fencedBlock.FindAllStringSubmatch(markdown, -1) {
		require.Contains(t, []string{"sh", "text"}, block[1], "a block of another kind would go unchecked")
		blocks[block[1]] += block[2]
	}
	require.NotEmpty(t, blocks["text"], "there is no output to check")

	address := rig.FreeAddress(t)
	_, receiverPort, _ := strings.Cut(rig.FreeAddress(t), ":")
	script := "set -euo pipefail\nexec >printed.txt\ntrap 'jobs -rp | xargs kill 2>/dev/null || true; wait' EXIT\n" +
		strings.NewReplacer("127.0.0.1:8080", address, "9000", receiverPort).Replace(blocks["sh"])
	shell := exec.Command("bash", "-c", script)
	shell.Dir = t.TempDir()
	shell.Env = []string{
		"FLASHSALE_LISTEN=" + address, "FLASHSALE_DRAIN_TIME=0",
		"PATH=" + filepath.Dir(rig.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH"),
	}
	process := rig.Start(t, shell)
	t.Cleanup(func() { // Unlike a kill, this lets the trap stop the node.
		process.Signal(syscall.SIGTERM)
		process.Wait()
	})
	rig.Await(t, "the commands to end", func() error { return want(true, process.Exited()) })

	printed, err := os.ReadFile(filepath.Join(shell.Dir, "printed.txt"))
	require.NoError(t, err)
	require.Equal(t, blocks["text"], string(printed))
	require.Zero(t, process.Wait())
}
