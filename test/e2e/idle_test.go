//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// An informer renews its watch every five to ten minutes, from the last version that it has heard of. If the server
// has forgotten that version, the informer lists again, and its controller reconciles every object.
func TestAnIdleWatchOutlastsACompaction(t *testing.T) {
	p := harness.New(t)
	p.StartCluster(func(c *embedded.Cluster) { c.APIServerFlags = []string{"--etcd-compaction-interval=1s"} })
	const idle = "/apis/example.com/v1/widgets"
	fixture.Check(t, p.Apply(fixture.CRD("Widget", "example.com", "v1")))
	fixture.Eventually(t, "a Widget is accepted", func() bool {
		return p.Apply("{apiVersion: example.com/v1, kind: Widget, metadata: {name: idle}}") == nil
	})
	var list metav1.List
	fixture.Check(t, json.Unmarshal([]byte(p.Run("kubectl", "get", "--raw", idle)), &list))

	t.Log("Other kinds are written, until etcd has forgotten the version of the list")
	fixture.Eventually(t, "etcd is compacted", func() bool {
		p.Run("kubectl", "annotate", "namespace", "default", "--overwrite", "noise="+rand.Text())
		answer, _ := p.Try("kubectl", "get", "--raw", "/api/v1/events?resourceVersionMatch=Exact&resourceVersion="+list.ResourceVersion)
		return strings.Contains(answer, "too old")
	})

	t.Log("The watch goes on from that version, and is told a newer one")
	fixture.Eventually(t, "a bookmark has a newer version", func() bool {
		events := p.Run("kubectl", "get", "--raw", idle+"?watch=1&allowWatchBookmarks=1&timeoutSeconds=4&resourceVersion="+list.ResourceVersion)
		fixture.Lacks(t, events, "ERROR", "ADDED")
		return strings.Contains(events, "BOOKMARK") && !strings.Contains(events, `"resourceVersion":"`+list.ResourceVersion+`"`)
	})
}
