package reference

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

var (
	code    = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	link    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
	// notInAnchor matches what GitHub drops from a heading to make its anchor.
	notInAnchor = regexp.MustCompile(`[^\pL\d _-]`)
)

func proseOf(t *testing.T, page string) string {
	return code.ReplaceAllString(fixture.Read(t, page), "")
}

func anchorsOf(t *testing.T, page string) (anchors []string) {
	for _, title := range heading.FindAllStringSubmatch(proseOf(t, page), -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return anchors
}

func TestEveryLinkLeadsSomewhereAndEveryPageIsLinked(t *testing.T) {
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*/*.md"} {
		found, err := filepath.Glob(root + pattern)
		fixture.Check(t, err)
		pages = append(pages, found...)
	}

	isLinked := map[string]bool{}
	for _, page := range pages {
		for _, found := range link.FindAllStringSubmatch(proseOf(t, page), -1) {
			address, err := url.Parse(found[1])
			fixture.Check(t, err)
			if address.IsAbs() {
				continue
			}

			target := filepath.Join(filepath.Dir(page), cmp.Or(address.Path, filepath.Base(page)))
			isLinked[target] = isLinked[target] || target != page
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, found[1])
			} else if address.Fragment != "" && !slices.Contains(anchorsOf(t, target), address.Fragment) {
				t.Errorf("%s links to %s, which has no such heading", page, found[1])
			}
		}
	}

	for _, page := range pages {
		if strings.HasPrefix(page, root+"docs") && !isLinked[page] {
			t.Errorf("no page links to %s", page)
		}
	}
}
