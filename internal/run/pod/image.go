package pod

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// BuildWithPodman builds a provider's image as ref, and pushes it or, with no registry, loads it into kind.
func BuildWithPodman(ctx context.Context, p *plan.Plan, name, ref, kindCluster string, log io.Writer) error {
	dir := workdir.Dir(p.Dir)
	build := command.New("podman", "build", "--tag="+ref, "--file="+dir.Dockerfile(name), dir.ImageContext(name))
	if err := build.Stream(ctx, log); err != nil {
		return err
	}
	if strings.HasPrefix(ref, workload.LocalImagePrefix) {
		fmt.Fprintf(log, "There is no registry, so the image is loaded into the kind cluster %s.\n", kindCluster)
		return kind.LoadImage(ctx, "podman", kindCluster, ref)
	}
	verify := fmt.Sprintf("--tls-verify=%t", !onThisMachine(ref))
	return command.New("podman", "push", "--format=docker", verify, ref).Stream(ctx, log)
}

// onThisMachine reports whether an image's registry is a local one, which speaks plain HTTP.
func onThisMachine(ref string) bool {
	host, _, _ := strings.Cut(ref, "/")
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host).IsLoopback()
}
