package embedded

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// kubernetesVersion is the Kubernetes that is built. Its go.mod pins etcd and all else.
const kubernetesVersion = "v1.36.3"

// mainSource is one program that is each of the three, by the name under which it is run. They share most of their code.
const mainSource = `package main

import (
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/etcdmain"
	"k8s.io/component-base/cli"
	apiserver "k8s.io/kubernetes/cmd/kube-apiserver/app"
	manager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
)

func main() {
	switch filepath.Base(os.Args[0]) {
	case "etcd":
		etcdmain.Main(os.Args)
	case "kube-apiserver":
		os.Exit(cli.Run(apiserver.NewAPIServerCommand()))
	case "kube-controller-manager":
		os.Exit(cli.Run(manager.NewControllerManagerCommand()))
	}
}
`

//go:embed controllers_main.go
var controllersSource string

// sourceBuild is a source that compiles one main file against Kubernetes' Go module.
type sourceBuild struct {
	name, title, main string
	programs          []string
}

func fullBuild() sourceBuild {
	return sourceBuild{"kubernetes-" + kubernetesVersion, "Kubernetes " + kubernetesVersion + " and etcd", mainSource, programNames}
}

func controllersBuild() sourceBuild {
	name := "kube-controllers-" + kubernetesVersion + "-" + digest.Of(controllersSource)[:8]
	return sourceBuild{name, "the controllers of Kubernetes " + kubernetesVersion, controllersSource, []string{controllerManager}}
}

// Build returns the paths of the full build's programs in the user's cache by name, building it if it is not there.
func Build(ctx context.Context, log io.Writer) (map[string]string, error) {
	return fullBuild().install(ctx, log)
}

func (b sourceBuild) tool() build.Tool {
	return build.Tool{Name: b.name, Title: b.title, Platform: build.HostPlatform}
}

func (b sourceBuild) folder() string     { return b.name }
func (b sourceBuild) provides() []string { return b.programs }
func (b sourceBuild) isCached() bool     { return b.tool().IsBuilt() }

func (b sourceBuild) install(ctx context.Context, log io.Writer) (map[string]string, error) {
	if !b.isCached() {
		if err := b.compile(ctx, log); err != nil {
			const fix = "check the network, or put etcd, kube-apiserver and kube-controller-manager on the PATH"
			return nil, errors.Wrapf(err, "Kubernetes could not be built from its Go module (%s)", fix)
		}
	}

	// A program tells by its name what it is, and gives that name to the API server as its field manager.
	paths, binary := map[string]string{}, b.tool().Path()
	for _, name := range b.programs {
		paths[name] = filepath.Join(binary+".bin", name)
		if err := files.Link(binary, paths[name]); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func (b sourceBuild) compile(ctx context.Context, log io.Writer) error {
	fmt.Fprintf(log, "Building %s for the embedded cluster. This takes several minutes, once for all your projects.\n", b.title)
	goMod, err := wrapperModule(ctx)
	if err != nil {
		return err
	}

	// Cluster API refuses a server that does not say its version.
	const stamp = " -X k8s.io/component-base/version."
	major, minor, _ := strings.Cut(semver.MajorMinor(kubernetesVersion)[1:], ".")
	ldflags := "-s -w" + stamp + "gitVersion=" + kubernetesVersion + stamp + "gitMajor=" + major + stamp + "gitMinor=" + minor

	// The file is named, so that a build constraint in it does not count.
	tool := b.tool()
	tool.Source, tool.Log = map[string][]byte{"go.mod": goMod, "main.go": []byte(b.main)}, log
	tool.Steps = [][]string{{"go", "build", "-v", "-ldflags=" + ldflags, "-o", "program", "main.go"}}
	_, err = tool.Build(ctx)
	return err
}

// wrapperModule returns a go.mod that can build k8s.io/kubernetes. Its own names its sibling modules at v0.0.0, and
// finds them in its repo; here each is replaced by its release.
func wrapperModule(ctx context.Context) ([]byte, error) {
	module, err := build.DownloadModule(ctx, "k8s.io/kubernetes@"+kubernetesVersion)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(module.GoMod)
	if err != nil {
		return nil, err
	}
	theirs, err := modfile.Parse(module.GoMod, data, nil)
	if err != nil {
		return nil, err
	}
	goMod := fmt.Appendf(nil, "module helper\n\ngo %s\n\nrequire k8s.io/kubernetes %s\n", theirs.Go.Version, kubernetesVersion)
	for _, required := range theirs.Require {
		if required.Mod.Version == "v0.0.0" {
			goMod = fmt.Appendf(goMod, "replace %s => %[1]s v0%s\n", required.Mod.Path, strings.TrimPrefix(kubernetesVersion, "v1"))
		}
	}
	return goMod, nil
}
