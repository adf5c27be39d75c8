package harness

import (
	"context"
	"encoding/json"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// Tilt is a running `tilt up`.
type Tilt struct {
	*Background
	project *Project
}

// Up starts Tilt.
func (p *Project) Up() *Tilt { return p.StartTilt("tilt", "up", "--stream") }

// StartTilt starts a command that runs Tilt, on a port of its own.
func (p *Project) StartTilt(args ...string) *Tilt {
	own := p.For(p.T)
	own.Env = append(own.Env, "TILT_PORT="+strconv.Itoa(FreePort()))
	return &Tilt{Background: own.Start(args...), project: own}
}

// Run runs a command of Tilt's CLI against this Tilt.
func (t *Tilt) Run(args ...string) string {
	t.t.Helper()
	return t.project.Run(append([]string{"tilt"}, args...)...)
}

// Status is a resource's state as Tilt's page shows it.
type Status struct {
	UpdateStatus, RuntimeStatus string
	BuildHistory                []struct{ StartTime, FinishTime time.Time }
}

// Green reports whether nothing is pending and nothing has failed.
func (s Status) Green() bool {
	good := []string{"ok", "not_applicable", "none"}
	return slices.Contains(good, s.UpdateStatus) && slices.Contains(good, s.RuntimeStatus)
}

// Red reports whether its update or its process has failed.
func (s Status) Red() bool { return s.UpdateStatus == "error" || s.RuntimeStatus == "error" }

// api returns the kubeconfig and the context of Tilt's own API, which is a Kubernetes one.
func (t *Tilt) api() (kubeconfig, kubeContext string) {
	kubeconfig, port := filepath.Join(t.project.Getenv("TILT_DEV_DIR"), "config"), t.project.Getenv("TILT_PORT")
	if port == "10350" {
		return kubeconfig, "tilt-default"
	}
	return kubeconfig, "tilt-" + port
}

// Resources returns the state of each resource, or none while Tilt is starting. It asks Tilt's API, since tests ask
// often and `tilt get` takes a hundred times as long.
func (t *Tilt) Resources() map[string]Status {
	kubeconfig, kubeContext := t.api()
	client, err := kube.ConnectTo(kubeconfig, kubeContext, io.Discard)
	if err != nil {
		return nil
	}
	output, err := client.Raw(context.Background(), "/apis/tilt.dev/v1alpha1/uiresources")
	if err != nil {
		return nil
	}

	var list struct {
		Items []struct {
			Metadata struct{ Name string }
			Status   Status
		}
	}
	resources := map[string]Status{}
	if json.Unmarshal(output, &list) == nil {
		for _, item := range list.Items {
			resources[item.Metadata.Name] = item.Status
		}
	}
	return resources
}

// AwaitGreen waits until all resources are green, and stay so for longer than Tilt takes to notice a change.
func (t *Tilt) AwaitGreen() {
	t.t.Helper()
	var since time.Time
	fixture.Eventually(t.t, "Tilt is green", func() bool {
		if !t.IsGreen() {
			since = time.Time{}
		} else if since.IsZero() {
			since = time.Now()
		}
		return !since.IsZero() && time.Since(since) > 1500*time.Millisecond
	})
}

// IsGreen reports whether the Tiltfile has loaded and all its resources are green.
func (t *Tilt) IsGreen() bool {
	resources := t.Resources()
	for _, status := range resources {
		if !status.Green() {
			return false
		}
	}
	return len(resources) > 1 && resources["provider_crd"].UpdateStatus == "ok"
}

// AwaitRed waits until a resource is red.
func (t *Tilt) AwaitRed(name string) {
	t.t.Helper()
	fixture.Eventually(t.t, name+" is red", func() bool { return t.Resources()[name].Red() })
}

// LastUpdate returns when a resource's last update started.
func (t *Tilt) LastUpdate(name string) time.Time {
	t.t.Helper()
	history := t.Resources()[name].BuildHistory
	if len(history) == 0 {
		t.t.Fatalf("%s has not been updated", name)
	}
	return history[0].StartTime
}

// Press presses a button through Tilt's API, with inputs by their label.
func (t *Tilt) Press(button string, inputs map[string]string) {
	t.t.Helper()
	type text struct {
		Value string `json:"value"`
	}
	type input struct {
		Name string `json:"name"`
		Text text   `json:"text"`
	}
	var shown struct {
		Spec struct {
			Inputs []struct{ Name, Label string }
		}
	}
	fixture.Check(t.t, json.Unmarshal([]byte(t.Run("get", "uibutton", button, "--output=json")), &shown))
	var patch struct {
		Status struct {
			LastClickedAt string  `json:"lastClickedAt"`
			Inputs        []input `json:"inputs"`
		} `json:"status"`
	}
	patch.Status.LastClickedAt = time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")
	for _, field := range shown.Spec.Inputs {
		if value, given := inputs[field.Label]; given {
			patch.Status.Inputs = append(patch.Status.Inputs, input{field.Name, text{value}})
		}
	}
	fixture.Equal(t.t, len(patch.Status.Inputs), len(inputs))
	body, err := json.Marshal(patch)
	fixture.Check(t.t, err)

	// Tilt's own CLI cannot write a status.
	kubeconfig, kubeContext := t.api()
	t.project.Run("kubectl", "--kubeconfig="+kubeconfig, "--context="+kubeContext, "--cache-dir="+filepath.Dir(kubeconfig),
		"patch", "uibutton", button, "--subresource=status", "--type=merge", "--patch="+string(body))
}
