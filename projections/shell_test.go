package projections

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

// An analyst's sqlite3 is older than the one that is built in, and gives NULL for a time format that it does not know.
func TestTheSystemsSQLiteShellReadsTheSameTimes(t *testing.T) {
	t.Parallel()
	shell, err := exec.LookPath("sqlite3")
	if err != nil {
		rig.Missing(t, "sqlite3")
	}
	s := newSite(t, "")
	s.payTwice()
	s.verify(s.start())

	const query = `SELECT created_at, confirmed_at, status FROM order_lines UNION ALL SELECT paid_at, created_at, updated_at FROM charges`
	file := filepath.Join(s.config.Folder, "views.db")
	output, err := exec.CommandContext(t.Context(), shell, "-readonly", "-separator", " ", file, query).CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Regexp(t, `^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z `, string(output))
	require.Equal(t, s.query(query), strings.Split(strings.TrimSpace(string(output)), "\n"))
}
