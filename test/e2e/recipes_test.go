package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each recipe runs on a node of its own, after only the page's introduction, so none can depend on another.
func TestEachRecipeRunsAsWritten(t *testing.T) {
	t.Parallel()
	sections := strings.Split(manualPage(t, "recipes.md"), "\n## ")
	introduction, recipes := sections[0], sections[1:]
	require.NotEmpty(t, recipes)
	for _, recipe := range recipes {
		title, _, _ := strings.Cut(recipe, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			runAsWritten(t, introduction+"\n"+recipe)
		})
	}
}
