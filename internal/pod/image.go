package pod

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/tilt-dev/clusterid"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// BuildImage builds the provider's image for the nodes' platform, and pushes it or loads it into kind.
func (r *Runner) BuildImage(ctx context.Context) error {
	client, err := r.Connect()
	if err != nil {
		return err
	}
	platform, err := r.nodePlatform(ctx)
	if err != nil {
		return err
	}

	name, program := r.Provider.Name, r.Plan.Cluster.BuildEngine
	build := []string{program, "build", "--tag=" + r.Image, "--platform=" + platform.String()}
	for _, proxy := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		if os.Getenv(proxy) != "" {
			build = append(build, "--build-arg="+proxy)
		}
	}
	build = append(build, "--file="+r.dir().Dockerfile(name), r.dir().ImageContext(name))
	if err := command.New(build...).Stream(ctx, r.Log); err != nil {
		return err
	}
	load, err := r.loadsIntoKind(ctx, client)
	switch {
	case err != nil:
		return err
	case load:
		fmt.Fprintf(r.Log, "With no local registry, the image goes into the kind cluster %s.\n", client.KindName())
		return kind.LoadImage(ctx, command.Engine(program), client.KindName(), r.Image)
	case program == "podman":
		verify := fmt.Sprintf("--tls-verify=%t", !onThisMachine(r.Image))
		return command.New(program, "push", "--format=docker", verify, r.Image).Stream(ctx, r.Log)
	}
	return command.New(program, "push", r.Image).Stream(ctx, r.Log)
}

// loadsIntoKind reports whether the image goes straight into the nodes. With Docker it does whenever Tilt's own would:
// on a kind cluster that announces no registry, whatever default_registry says.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/build/kind.go#L31
func (r *Runner) loadsIntoKind(ctx context.Context, client *kube.Client) (bool, error) {
	if strings.HasPrefix(r.Image, workload.LocalImagePrefix) {
		return true, nil
	}
	if r.Plan.Cluster.BuildEngine == "podman" || client.Product != clusterid.ProductKIND {
		return false, nil
	}
	ctx, cancel := kube.WithApplyTimeout(ctx, r.Plan.Cluster.ApplyTimeout)
	defer cancel()
	announced, err := client.Metadata(ctx, manifest.RegistryAnnouncement)
	return announced == nil, err
}

// onThisMachine reports whether an image's registry is a local one, which speaks plain HTTP.
func onThisMachine(ref string) bool {
	host, _, _ := strings.Cut(ref, "/")
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host).IsLoopback()
}
