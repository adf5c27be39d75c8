package embedded

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/tilt-prepare/tilt-prepare/internal/gotool"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// kubernetesVersion is the Kubernetes that is built. Its go.mod pins etcd and all else.
const kubernetesVersion = "v1.36.3"

// The programs, in the order in which they start.
const etcd, apiServer, controllerManager = "etcd", "kube-apiserver", "kube-controller-manager"

var programNames = []string{etcd, apiServer, controllerManager}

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

func kubernetesTool() gotool.Tool {
	return gotool.Tool{Name: "kubernetes-" + kubernetesVersion, Platform: gotool.Host}
}

// Programs says, for people, where the cluster's programs come from.
func (c *Cluster) Programs() string {
	var current state
	files.ReadJSON(c.path(stateFile), &current)
	switch installed := installedPrograms(); {
	case installed != nil && current.Kubernetes == "":
		return "the programs beside " + installed[apiServer]
	case kubernetesTool().IsBuilt():
		return "Kubernetes " + kubernetesVersion + ", which is built"
	}
	return "Kubernetes " + kubernetesVersion + ", which its first start builds in some minutes"
}

// findPrograms returns the programs' paths by name. A cluster that has run on the built ones keeps to them, since
// installed ones may be too old for its data.
func (c *Cluster) findPrograms(ctx context.Context, current *state) (map[string]string, error) {
	if installed := installedPrograms(); installed != nil && current.Kubernetes == "" {
		return installed, nil
	}
	current.Kubernetes = kubernetesVersion
	programs, err := Build(ctx, c.Log)
	const cure = "check the network, or put etcd, kube-apiserver and kube-controller-manager on the PATH"
	return programs, errors.Wrapf(err, "Kubernetes could not be built from its Go module (%s)", cure)
}

// installedPrograms returns the programs in $KUBEBUILDER_ASSETS, or else on the PATH, or nil unless one place has all.
func installedPrograms() map[string]string {
	for _, dir := range []string{os.Getenv("KUBEBUILDER_ASSETS"), ""} {
		found := map[string]string{}
		for _, name := range programNames {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				found[name], _ = filepath.Abs(path)
			}
		}
		if len(found) == len(programNames) {
			return found
		}
	}
	return nil
}

// Build returns the paths of the programs in the user's cache by name, building them if they are not there.
func Build(ctx context.Context, log io.Writer) (map[string]string, error) {
	tool := kubernetesTool()
	if !tool.IsBuilt() {
		fmt.Fprintf(log, "Building Kubernetes %s and etcd for the embedded cluster. "+
			"This takes several minutes, once for all your projects.\n", kubernetesVersion)
		goMod, err := wrapperModule(ctx)
		if err != nil {
			return nil, err
		}
		// Cluster API refuses a server that does not say its version.
		const stamp = " -X k8s.io/component-base/version."
		major, minor, _ := strings.Cut(semver.MajorMinor(kubernetesVersion)[1:], ".")
		ldflags := "-s -w" + stamp + "gitVersion=" + kubernetesVersion + stamp + "gitMajor=" + major + stamp + "gitMinor=" + minor
		tool.Source, tool.Log = map[string][]byte{"go.mod": goMod, "main.go": []byte(mainSource)}, log
		tool.Steps = [][]string{{"go", "build", "-v", "-ldflags=" + ldflags, "-o", "program", "."}}
		if _, err := tool.Build(ctx); err != nil {
			return nil, err
		}
	}
	programs := map[string]string{}
	for _, name := range programNames {
		programs[name] = filepath.Join(tool.Path()+".bin", name)
		if err := files.Link(tool.Path(), programs[name]); err != nil {
			return nil, err
		}
	}
	return programs, nil
}

// wrapperModule returns a go.mod that can build k8s.io/kubernetes. Its own names its sibling modules at v0.0.0, and
// finds them in its repo; here each is replaced by its release.
func wrapperModule(ctx context.Context) ([]byte, error) {
	module, err := gotool.Download(ctx, "k8s.io/kubernetes@"+kubernetesVersion)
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
