package manual

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestEveryRelativeLinkResolves(t *testing.T) {
	files, pages := readManual(t)
	for _, p := range pages {
		for _, fault := range brokenLinks(files, p) {
			t.Errorf("%s: %s", p.path, fault)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"LICENSE":       {},
		"docs/other.md": {Data: []byte("# Keys, `--flags` and [more_words](x.md)\n## Twice\n## Twice\n```sh\n# A comment\n```\n")},
	}
	for text, want := range map[string][]string{
		"[a](../LICENSE) [b](.) [c](https://example.com/missing#part)":    nil,
		"[a](other.md#keys---flags-and-more_words) [b](other.md#twice-1)": nil,
		"# Here\n[a](#here)": nil,
		"`[a](missing.md)`\n  ```js\n  f[0](missing)\n  ```\n": nil,

		"[`code` and\nwords](missing.md)": {"missing.md: there is no docs/missing.md"},
		`![a](missing.png "A title")`:     {"missing.png: there is no docs/missing.png"},
		"[a]: missing.md":                 {"missing.md: there is no docs/missing.md"},
		"[a](../../LICENSE)":              {"../../LICENSE: there is no ../LICENSE"},
		"[a](#here)":                      {"#here: docs/page.md has no such heading"},
		"[a](other.md#twice-2)":           {"other.md#twice-2: docs/other.md has no such heading"},
		"[a](other.md#a-comment)":         {"other.md#a-comment: docs/other.md has no such heading"},
	} {
		files["docs/page.md"] = &fstest.MapFile{Data: []byte(text)}
		require.Equal(t, want, brokenLinks(files, page{"docs/page.md", text}), text)
	}
}

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode = regexp.MustCompile("`[^`\n]*`")
	// linkTarget matches the target of an inline link or image, or that of a link's definition.
	linkTarget = regexp.MustCompile(`(?m)(?:\]\(|^\[[^\]]+\]: +)([^)\s]+)`)
	heading    = regexp.MustCompile(`(?m)^#{1,6} +(.*?) *$`)
	// notInAnchor matches what GitHub drops from a heading: the targets of links, and punctuation but for - and _.
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

func brokenLinks(files fs.FS, p page) (faults []string) {
	prose := inlineCode.ReplaceAllString(fencedCode.ReplaceAllString(p.text, ""), "")
	for _, match := range linkTarget.FindAllStringSubmatch(prose, -1) {
		if err := follow(files, p.path, match[1]); err != nil {
			faults = append(faults, fmt.Sprintf("%s: %v", match[1], err))
		}
	}
	return faults
}

// follow checks a link of the page at from. It accepts an absolute URL unseen.
func follow(files fs.FS, from, target string) error {
	link, err := url.Parse(target)
	if err != nil || link.IsAbs() {
		return err
	}
	name := from
	if link.Path != "" {
		name = path.Join(path.Dir(from), link.Path)
	}
	if _, err := fs.Stat(files, name); err != nil {
		return fmt.Errorf("there is no %s", name)
	}
	if link.Fragment == "" {
		return nil
	}
	text, err := fs.ReadFile(files, name)
	if err != nil {
		return err
	}
	if !slices.Contains(anchors(string(text)), link.Fragment) {
		return fmt.Errorf("%s has no such heading", name)
	}
	return nil
}

// anchors names a page's headings as GitHub does, which numbers the repeats of a name.
func anchors(text string) (names []string) {
	repeats := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fencedCode.ReplaceAllString(text, ""), -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if n := repeats[name]; n > 0 {
			names = append(names, fmt.Sprintf("%s-%d", name, n))
		} else {
			names = append(names, name)
		}
		repeats[name]++
	}
	return names
}
