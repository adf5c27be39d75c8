package logs

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// podPause is the shortest time between two requests for a container's new lines.
const podPause = time.Second

// podLines reads a container's log from the cluster. It asks anew for what has been added, and so goes on in the pod
// that replaces this one.
type podLines struct {
	ctx       context.Context
	client    *kube.Client
	container workload.Container

	body    io.ReadCloser
	scanner *bufio.Scanner
	// asked is the time of the last request, since is that of the last line before it, and last is that of the last line.
	asked, since, last time.Time
	// lastWarning is the last warning.
	lastWarning string
}

// AddPods adds what the cluster has kept of a provider's pods: the controller's container if it is known, and else all.
func (s *Stream) AddPods(ctx context.Context, client *kube.Client, provider *plan.Provider) {
	for _, container := range workload.OfProvider(provider) {
		c := provider.Controller
		isController := c != nil && c.Name == container.Object.GetName() && c.Container == container.Name
		if c == nil || isController {
			s.sources = append(s.sources, &source{provider: provider.Name, lines: &podLines{ctx: ctx, client: client, container: container}})
		}
	}
}

func (p *podLines) Line() (string, bool) {
	if p.body == nil && time.Since(p.asked) >= podPause {
		p.warnOf(p.ask())
	}
	if p.body == nil {
		return "", false
	}

	// The server takes a time in whole seconds, and so repeats some lines.
	for p.scanner.Scan() {
		stamp, _, _ := strings.Cut(p.scanner.Text(), " ")
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil && at.After(p.since) {
			p.last = at
			return p.scanner.Text(), true
		}
	}
	if err := p.scanner.Err(); err != nil {
		p.warnOf(err)
	}
	p.Close()
	p.asked = time.Now()
	return "", false
}

// ask requests the new lines of the workload's newest pod.
func (p *podLines) ask() error {
	p.asked, p.since = time.Now(), p.last
	namespace := p.container.Object.GetNamespace()
	ctx, cancel := context.WithTimeout(p.ctx, kube.QuickTimeout)
	defer cancel()
	pods, err := kube.List[corev1.Pod](ctx, p.client, manifest.CoreRef("Pod", namespace, ""), labels.Set(p.container.Pod.Labels).String())
	if err != nil {
		return err
	}
	if len(pods) == 0 {
		return fmt.Errorf("it has no pod")
	}

	newest := pods[0]
	for _, pod := range pods {
		if pod.CreationTimestamp.After(newest.CreationTimestamp.Time) {
			newest = pod
		}
	}
	query := url.Values{"container": {p.container.Name}, "timestamps": {"true"}}
	if !p.since.IsZero() {
		query.Set("sinceTime", p.since.UTC().Format(time.RFC3339))
	}
	body, err := p.client.Stream(p.ctx, fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/log?%s", namespace, newest.Name, query.Encode()))
	if err == nil {
		p.body, p.scanner = body, bufio.NewScanner(body)
		p.scanner.Buffer(nil, 64*maxLength)
	}
	return err
}

// warnOf tells of a failure, unless it is the same as the last.
func (p *podLines) warnOf(err error) {
	if warning := fmt.Sprint(err); warning != p.lastWarning {
		p.lastWarning = warning
		if err != nil && p.ctx.Err() == nil {
			fmt.Fprintf(p.client.Log, "Warning: the log of %s cannot be read: %v\n", p.container.Object.Ref(), err)
		}
	}
}

func (p *podLines) Close() {
	if p.body != nil {
		_ = p.body.Close() // Nothing is lost if that fails.
		p.body = nil
	}
}
