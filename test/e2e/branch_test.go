//go:build e2e

package e2e

import (
	"regexp"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestTheOldProcessServesOnABranchWithAnOlderStorageVersion(t *testing.T) {
	const crd = "config/default/more.yaml"
	p := tinyClone(t, "repo")
	p.Write(crd, fixture.CRD("Widget", "example.com", "v2"))
	p.Detach()
	fixture.Check(t, p.Apply("{apiVersion: example.com/v2, kind: Widget, metadata: {name: one}}"))

	t.Log("The other branch has other code, another argument, and only the older version")
	p.Write(crd, fixture.CRD("Widget", "example.com", "v1"))
	p.Replace("config/default/manager.yaml", "--leader-elect", "--leader-elect, --, older")
	saveWord(p, "second")
	message := p.Settles("stale", "widgets.example.com").Providers[0].Message
	fixture.Equal(t, runningWord(p), "first")

	t.Log("The command in the message leads to the new code")
	p.Run("sh", "-c", regexp.MustCompile(`(?m)^ *kubectl .*`).FindString(message))
	p.AwaitState("ready", "")
	fixture.Equal(t, runningWord(p), "second")

	t.Log("An argument that ends the controller is taken up, and so is its fix")
	p.Replace("config/default/manager.yaml", "--, older", "--unknown")
	p.Settles("failed", "-unknown")
	p.Replace("config/default/manager.yaml", "--unknown", "--, mended")
	p.Settles("ready")
	fixture.Contains(t, p.Run("tilt-prepare", "logs"), "with [mended]")
}
