package pod

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// LocalPrefix starts the names of images that have no registry. A push to it cannot leave this machine.
const LocalPrefix = "localhost/"

// BuildWithPodman builds a provider's image as ref, and pushes it or, with no registry, loads it into kind.
func BuildWithPodman(ctx context.Context, p *plan.Plan, name, ref, kindCluster string, log io.Writer) error {
	dir := workdir.Dir(p.Dir)
	if err := command.New("podman", "build", "--tag="+ref, "--file="+dir.Dockerfile(name), dir.ImageContext(name)).Stream(ctx, log); err != nil {
		return err
	}
	if strings.HasPrefix(ref, LocalPrefix) {
		fmt.Fprintf(log, "There is no registry, so the image is loaded into the kind cluster %s.\n", kindCluster)
		return kind.LoadImage(ctx, "podman", kindCluster, ref)
	}
	return command.New("podman", "push", "--format=docker", fmt.Sprintf("--tls-verify=%t", !onThisMachine(ref)), ref).Stream(ctx, log)
}

// onThisMachine reports whether an image's registry is a local one, which speaks plain HTTP.
func onThisMachine(ref string) bool {
	host, _, _ := strings.Cut(ref, "/")
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost") || net.ParseIP(host).IsLoopback()
}
