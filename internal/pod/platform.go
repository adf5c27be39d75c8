package pod

import (
	"context"
	"fmt"
	"time"

	"github.com/pkg/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// nodePatience is how long a build waits for the list of nodes while it knows nothing of them.
var nodePatience = 15 * time.Second

// knownNodes is what the nodes of a kube context last told.
type knownNodes struct {
	Context      string `json:"context"`
	Architecture string `json:"architecture"`
}

// nodePlatform returns the platform of the cluster's Linux nodes, or the last that is known. It guesses this machine's
// architecture only where asking again would not help.
func (r *Runner) nodePlatform(ctx context.Context) (build.Platform, error) {
	client, err := r.Connect()
	if err != nil {
		return r.guessPlatform("There is no cluster to ask"), nil // Applying reports that.
	}

	path, patience := r.dir().State(r.Provider.Name, "nodes.json"), nodePatience
	var known knownNodes
	isKnown := files.ReadJSON(path, &known) && known.Context == client.Name
	if isKnown {
		patience = min(patience, kube.QuickTimeout)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	nodes, err := kube.List[corev1.Node](ctx, client, manifest.CoreRef("Node", "", ""), "")
	for _, node := range nodes {
		if info := node.Status.NodeInfo; info.Architecture != "" && info.OperatingSystem != "windows" {
			return linuxOn(info.Architecture), files.WriteJSON(path, knownNodes{client.Name, info.Architecture}, files.Public)
		}
	}

	switch {
	case isKnown:
		fmt.Fprintf(r.Log, "No node reports its architecture now, so the last known (%s) is used.\n", known.Architecture)
		return linuxOn(known.Architecture), nil
	case err == nil || apierrors.IsForbidden(err):
		return r.guessPlatform("No node tells its architecture"), nil
	}

	// The fix changes no file that Tilt watches.
	fix := "start the cluster, and build again"
	if r.Step.RetryAfter(nodePatience) {
		fix = fmt.Sprintf("it is asked again in %s", nodePatience)
	}
	const format = "the cluster %s does not list its nodes, so their architecture is unknown (%v); %s"
	return build.Platform{}, errors.Errorf(format, client.Name, err, fix)
}

// guessPlatform returns Linux on this machine's architecture, and says why.
func (r *Runner) guessPlatform(cause string) build.Platform {
	fmt.Fprintf(r.Log, "%s, so this machine's architecture (%s) is used.\n", cause, build.HostPlatform.Arch)
	return linuxOn(build.HostPlatform.Arch)
}

func linuxOn(architecture string) build.Platform {
	return build.Platform{OS: "linux", Arch: architecture}
}
