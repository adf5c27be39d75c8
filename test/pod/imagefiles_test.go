//go:build pod

package pod

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestImageFilesAndAStampThatAlwaysChanges(t *testing.T) {
	p := tinyProject(t, "docker")
	p.Write("other-a/data/tool.txt", "one")
	p.Write("other-a/data/more/notes.md", "notes")
	p.Write("tilt-defaults.yaml", `variables: {NOW: {command: 'echo "pid-$$"'}}
providers:
  other-a:
    ldflags: -X main.word=${NOW}
    image_files: {data/tool.txt: /opt/a tool/, data/more: /more}`)
	tilt := p.Up()
	holds := func(want string) {
		t.Helper()
		fixture.Eventually(t, "the pod has "+want, func() bool {
			got, _ := inPod(p, `cat "/opt/a tool/tool.txt" /more/*`)
			return got == want
		})
		tilt.AwaitGreen()
	}
	holds("onenotes")
	fixture.Contains(t, tilt.String(), "tiny says pid-")

	p.Write("other-a/data/tool.txt", "two")
	holds("twonotes")
	p.Write("other-a/data/more/notes.md", "edited")
	holds("twoedited")
}
