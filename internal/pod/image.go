package pod

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/tilt-dev/clusterid"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/cluster/kind"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

// BuildImage builds the provider's image under the name in r.Image, and pushes it or loads it into kind.
func (r *Runner) BuildImage(ctx context.Context) error {
	job, err := r.newImageJob(ctx, r.Image)
	if err != nil {
		return err
	}
	if err := job.build(ctx, r.Image); err != nil {
		return err
	}
	return job.deliver(ctx, r.Image)
}

// EnsureImage makes sure that the cluster can run the provider's image, and returns its name in a registry, which may be
// "". Its tag stands for its content. So an image that is there is neither built nor sent again, and its pod stays.
func (r *Runner) EnsureImage(ctx context.Context, registry string) (string, error) {
	repository := inRegistry(r.Provider.Build.Image, registry)
	job, err := r.newImageJob(ctx, repository)
	if err != nil {
		return "", err
	}
	image, err := job.nameByContent(ctx, repository)
	if err != nil {
		return "", err
	}
	if job.isDelivered(ctx, image) {
		fmt.Fprintf(r.Log, "The cluster has %s already.\n", image)
		return image, nil
	}

	if _, err := job.engine.Run(ctx, "image", "inspect", "--format", "{{.Id}}", image); err != nil {
		image, err = job.buildByContent(ctx, repository, image)
		if err != nil {
			return "", err
		}
	}
	if err := job.deliver(ctx, image); err != nil {
		return "", err
	}

	if err := job.prune(ctx, repository, image); err != nil {
		fmt.Fprintf(r.Log, "Warning: the earlier images of %s were not removed: %v\n", r.Provider.Name, err)
	}
	return image, nil
}

// inRegistry returns the name that Tilt gives an image in a registry, which may be "".
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/container/registry.go#L72
func inRegistry(image, registry string) string {
	image = workload.Repository(image)
	if registry == "" || strings.HasPrefix(image, registry+"/") {
		return image
	}
	return registry + "/" + strings.NewReplacer("/", "_", ":", "_").Replace(image)
}

// imageJob is the making of one provider's image for one cluster.
type imageJob struct {
	*Runner
	engine   command.Engine
	client   *kube.Client
	platform build.Platform
	// nodes is set if the image goes straight into those of kind.
	nodes *kind.Nodes
}

func (r *Runner) newImageJob(ctx context.Context, image string) (job imageJob, err error) {
	job = imageJob{Runner: r, engine: command.Engine(r.Plan.Cluster.BuildEngine)}
	job.client, err = r.Connect()
	if err != nil {
		return job, err
	}
	job.platform, err = r.nodePlatform(ctx)
	if err != nil {
		return job, err
	}

	loads, err := r.loadsIntoKind(ctx, job.client, image)
	if err != nil || !loads {
		return job, err
	}
	nodes, err := kind.FindNodes(job.engine, job.client.KindName())
	job.nodes = &nodes
	return job, err
}

// ownLabel marks the images of this provider in this working directory.
func (j imageJob) ownLabel() string {
	return "tilt-prepare.provider=" + digest.Of(j.Plan.Dir, j.Provider.Name)
}

// build runs the engine's build. The image gets Tilt's labels too, so that `tilt docker-prune` knows it.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/docker/client.go#L45
func (j imageJob) build(ctx context.Context, image string) error {
	cmd := command.New(string(j.engine), "build", "--tag="+image, "--platform="+j.platform.String(),
		"--label=dev.tilt.built=true", "--label=dev.tilt.gc=true", "--label="+j.ownLabel())
	for _, proxy := range []string{"http_proxy", "https_proxy", "no_proxy"} {
		if os.Getenv(proxy) != "" {
			cmd.Args = append(cmd.Args, "--build-arg="+proxy)
		}
	}
	cmd.Args = append(cmd.Args, "--file="+j.dir().Dockerfile(j.Provider.Name), j.dir().ImageContext(j.Provider.Name))

	// On podman's socket, Docker's CLI would run BuildKit in a container, and the image would stay in that one's cache.
	if j.engine == "docker" && j.engine.IsPodman(ctx) {
		cmd.Env = []string{"DOCKER_BUILDKIT=0"}
	}
	return cmd.Stream(ctx, j.Log)
}

// buildByContent builds an image under the name that its content has now, and returns the name that it has afterwards. The
// two differ if the build has pulled the base image.
func (j imageJob) buildByContent(ctx context.Context, repository, image string) (string, error) {
	if err := j.build(ctx, image); err != nil {
		return "", err
	}
	final, err := j.nameByContent(ctx, repository)
	if err == nil && final != image {
		_, err = j.engine.Run(ctx, "tag", image, final)
	}
	return final, err
}

// deliver pushes an image, or loads it into kind.
func (j imageJob) deliver(ctx context.Context, image string) error {
	switch {
	case j.nodes != nil:
		fmt.Fprintf(j.Log, "With no local registry, the image goes into the kind cluster %s.\n", j.client.KindName())
		return j.nodes.Load(ctx, image, j.platform.String())
	case j.engine == "podman":
		verify := fmt.Sprintf("--tls-verify=%t", !onThisMachine(image))
		return command.New("podman", "push", "--format=docker", verify, image).Stream(ctx, j.Log)
	}
	return command.New(string(j.engine), "push", image).Stream(ctx, j.Log)
}

// isDelivered reports whether the nodes or a local registry are known to have an image. Any other registry is left to the
// engine, which has the credentials and sends only the layers that are missing.
func (j imageJob) isDelivered(ctx context.Context, image string) bool {
	if j.nodes != nil {
		return j.nodes.Have(ctx, image)
	}
	if !onThisMachine(image) {
		return false
	}

	ctx, cancel := context.WithTimeout(ctx, kube.QuickTimeout)
	defer cancel()
	host, name, _ := strings.Cut(image, "/")
	address := "http://" + host + "/v2/" + strings.Replace(name, ":", "/manifests/", 1)
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address, nil)
	if err != nil {
		return false
	}
	request.Header.Set("Accept", "application/vnd.docker.distribution.manifest.v2+json, "+
		"application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// loadsIntoKind reports whether the image goes straight into the nodes. With Docker it does whenever Tilt's own would:
// on a kind cluster that announces no registry, whatever default_registry says.
// See https://github.com/tilt-dev/tilt/blob/v0.36.3/internal/build/kind.go#L31
func (r *Runner) loadsIntoKind(ctx context.Context, client *kube.Client, image string) (bool, error) {
	if strings.HasPrefix(image, workload.LocalImagePrefix) {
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
