package live

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/supervisor"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// The values of Tilt's two statuses that matter here.
const (
	StatusPending    = "pending"
	StatusInProgress = "in_progress"
	StatusError      = "error"
	// StatusNone is a resource that waits for its first click.
	StatusNone = "none"
	StatusOK   = "ok"
	// statusNotApplicable is the update of a resource that only serves, and the runtime of one that only updates.
	statusNotApplicable = "not_applicable"
)

// Resource is the part of the status of Tilt's UIResource that matters here.
type Resource struct {
	UpdateStatus, RuntimeStatus string
	TriggerMode                 int
	// Specs say what it is made of. The type is "k8s" for objects in the cluster.
	Specs []struct{ Type string }
	// BuildHistory has the newest update first.
	BuildHistory  []struct{ Error string }
	DisableStatus struct{ State string }
	// K8sResourceInfo tells of its newest pod.
	K8sResourceInfo struct {
		PodName, PodStatus string
		PodRestarts        int
	}
	// Waiting names the resources that hold up its first update.
	Waiting struct {
		Reason string
		On     []struct{ Name string }
	}
}

// IsBusy reports whether an update runs, or is about to.
func (r Resource) IsBusy() bool {
	return r.UpdateStatus == StatusPending || r.UpdateStatus == StatusInProgress
}

// IsGreen reports whether its update has succeeded and what it runs is ready.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/pkg/apis/core/v1alpha1/runtimestatus_types.go
func (r Resource) IsGreen() bool {
	good := []string{StatusOK, statusNotApplicable}
	return slices.Contains(good, r.UpdateStatus) && slices.Contains(good, r.RuntimeStatus)
}

// WaitsForDependency reports whether the resources in Waiting.On hold up its first update.
func (r Resource) WaitsForDependency() bool { return r.Waiting.Reason == "waiting-for-dep" }

// IsManual reports whether changes wait for a click.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/pkg/model/trigger_mode.go#L27
func (r Resource) IsManual() bool {
	const manualWithAutoInit, manual = 1, 2
	return r.TriggerMode == manualWithAutoInit || r.TriggerMode == manual
}

// IsInCluster reports whether the resource is made of objects in the cluster.
func (r Resource) IsInCluster() bool {
	return slices.ContainsFunc(r.Specs, func(spec struct{ Type string }) bool { return spec.Type == "k8s" })
}

// IsDisabled reports whether the user has turned the resource off.
func (r Resource) IsDisabled() bool { return r.DisableStatus.State == "Disabled" }

// Failure returns what Tilt says of a resource that is red, or whose pod has a container that keeps ending, or "".
func (r Resource) Failure() string {
	switch pod := r.K8sResourceInfo; {
	case r.UpdateStatus == StatusError && len(r.BuildHistory) > 0:
		return r.BuildHistory[0].Error
	case r.UpdateStatus == StatusError || r.RuntimeStatus == StatusError:
		return "it is red in Tilt"
	case r.RuntimeStatus == StatusPending && strings.HasSuffix(pod.PodStatus, "CrashLoopBackOff") &&
		pod.PodRestarts >= supervisor.CrashLoopAfter:
		return fmt.Sprintf("a container of the pod %s keeps crashing; Tilt has its log", pod.PodName)
	}
	return ""
}

// API reads from Tilt's own API, which is a Kubernetes one. That takes a hundredth of the time of `tilt get`.
type API struct {
	// client is nil until Tilt has answered, since its address and token are new with each start.
	client *kube.Client
}

// Resources returns Tilt's resources by name.
func (api *API) Resources(ctx context.Context, tilt loop.Tilt) (map[string]Resource, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
	defer cancel()
	client := api.client
	api.client = nil
	if client == nil {
		var err error
		client, err = kube.ConnectTo(tilt.APIConfig, tilt.APIContext(), io.Discard)
		if err != nil {
			return nil, errors.Errorf("its API is not in %s", tilt.APIConfig)
		}
	}
	body, err := client.Raw(ctx, "/apis/tilt.dev/v1alpha1/uiresources")
	if err != nil {
		return nil, err
	}

	var list struct {
		Items []struct {
			Metadata struct{ Name string }
			Status   Resource
		}
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	api.client = client
	resources := map[string]Resource{}
	for _, item := range list.Items {
		for i, update := range item.Status.BuildHistory {
			item.Status.BuildHistory[i].Error = redact.From(ctx).Hide(update.Error)
		}
		resources[item.Metadata.Name] = item.Status
	}
	return resources, nil
}

// ForwardPort has a running Tilt forward a port of a pod to the same port on loopback, until Tilt ends.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/pkg/apis/core/v1alpha1/portforward_types.go
func ForwardPort(ctx context.Context, tilt loop.Tilt, pod manifest.Ref, port int) error {
	client, err := kube.ConnectTo(tilt.APIConfig, tilt.APIContext(), io.Discard)
	if err != nil {
		return err
	}

	type forward struct {
		LocalPort     int    `json:"localPort"`
		ContainerPort int    `json:"containerPort"`
		Host          string `json:"host"`
	}
	wanted := manifest.Ref{APIVersion: "tilt.dev/v1alpha1", Kind: "PortForward", Name: fmt.Sprint("tilt-prepare-", port)}.Empty()
	wanted.Set(pod.Name, "spec", "podName")
	wanted.Set(pod.Namespace, "spec", "namespace")
	wanted.Set([]forward{{port, port, "127.0.0.1"}}, "spec", "forwards")

	existing := &manifest.Object{}
	isThere, err := client.Get(ctx, wanted.Ref(), existing)
	switch {
	case err != nil:
		return err
	case isThere:
		wanted.SetResourceVersion(existing.GetResourceVersion())
		return client.Replace(ctx, wanted)
	case loop.IsPortTaken("tcp", "127.0.0.1", port):
		return errors.Errorf("port %d is taken by %s", port, loop.FindPortHolder(ctx, "", port))
	}
	return client.Create(ctx, wanted)
}
