package pod

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// reporter shows the warnings and the log of a pod that is not ready, each line once.
type reporter struct {
	client     *kube.Client
	controller workload.Container
	events     []string
	// log is the end of the log, as it was last read.
	log []string
}

// showNews prints what is new. The pod may be nil. What cannot be read is left out, since the wait tells the cause.
func (r *reporter) showNews(ctx context.Context, pod *corev1.Pod) {
	owner, masker := r.controller.Object, redact.From(ctx).Masker()
	events, _ := kube.List[corev1.Event](ctx, r.client, manifest.CoreRef("Event", owner.GetNamespace(), ""), "")
	for _, event := range events {
		about := event.InvolvedObject
		// While there is no pod, the workload or its ReplicaSet tells why.
		isAboutOwner := pod == nil && about.Kind != "Pod" && strings.HasPrefix(about.Name, owner.GetName())
		isAboutPod := pod != nil && about.UID == pod.UID
		relevant := isAboutOwner || isAboutPod
		line := strings.TrimSpace(fmt.Sprintf("Event of %s: %s: %s", about.Name, event.Reason, masker.Hide(event.Message)))
		if relevant && event.Type == corev1.EventTypeWarning && !slices.Contains(r.events, line) {
			r.events = append(r.events, line)
			fmt.Fprintln(r.client.Log, line)
		}
	}
	if pod == nil {
		return
	}
	const address = "/api/v1/namespaces/%s/pods/%s/log?tailLines=200&container=%s"
	text, err := r.client.Raw(ctx, fmt.Sprintf(address, pod.Namespace, pod.Name, url.QueryEscape(r.controller.Name)))
	if err != nil {
		return
	}
	lines := slices.Collect(strings.Lines(string(text)))
	for _, line := range newLines(r.log, lines) {
		fmt.Fprintln(r.client.Log, "| "+masker.Hide(strings.TrimSuffix(line, "\n")))
	}
	r.log = lines
}

// newLines returns the lines of a log's end that follow those of an earlier reading.
func newLines(earlier, now []string) []string {
	for overlap := min(len(earlier), len(now)); overlap > 0; overlap-- {
		if slices.Equal(earlier[len(earlier)-overlap:], now[:overlap]) {
			return now[overlap:]
		}
	}
	return now
}
