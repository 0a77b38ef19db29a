// Package manual checks that what the manual points at exists: files, headings and tests.
package manual

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/test/rig"
)

// page is a Markdown file. Its path is relative to the module's root.
type page struct{ path, text string }

// readManual returns the module's files, and its README, changelog and every page under docs.
func readManual(t *testing.T) (fs.FS, []page) {
	t.Helper()
	files := os.DirFS(rig.Root(t))
	var pages []page
	for _, name := range append(filesEndingIn(t, files, "docs", ".md"), "README.md", "CHANGELOG.md") {
		text, err := fs.ReadFile(files, name)
		require.NoError(t, err)
		pages = append(pages, page{name, string(text)})
	}
	return files, pages
}

// filesEndingIn searches a folder and those below it, except hidden ones and installed packages.
func filesEndingIn(t *testing.T, files fs.FS, folder, suffix string) (names []string) {
	t.Helper()
	require.NoError(t, fs.WalkDir(files, folder, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != folder && (strings.HasPrefix(path.Base(name), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir() && strings.HasSuffix(name, suffix):
			names = append(names, name)
		}
		return nil
	}))
	require.NotEmpty(t, names, "%s has no file that ends in %s", folder, suffix)
	return names
}
