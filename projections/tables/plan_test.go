package tables

import (
	"path"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePlansCanRecreateAllThatTheMigrationsMake(t *testing.T) {
	statements := regexp.MustCompile(`(CREATE|INSERT|ALTER|DROP) `)
	for _, plan := range []*plan{sqlitePlan, postgresPlan} {
		files, err := migrations.ReadDir(path.Dir(plan.source))
		require.NoError(t, err)
		require.Len(t, files, planVersion, "a new migration needs a new plan")
		source, err := migrations.ReadFile(plan.source)
		require.NoError(t, err)
		var scripts string
		for _, p := range plan.parts {
			scripts += plan.script(p, false)
		}
		require.ElementsMatch(t, statements.FindAllString(string(source), -1), statements.FindAllString(scripts, -1))
	}
}
