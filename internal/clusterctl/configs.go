package clusterctl

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// configured is an entry of `providers` in clusterctl's configuration.
type configured struct {
	Name string        `json:"name"`
	Type provider.Type `json:"type"`
	URL  string        `json:"url"`
}

// e2eConfig is the configuration of Cluster API's e2e framework.
type e2eConfig struct {
	Providers []e2eProvider       `json:"providers"`
	Variables map[string]string   `json:"variables,omitempty"`
	Intervals map[string][]string `json:"intervals,omitempty"`
}

type e2eProvider struct {
	Name     string        `json:"name"`
	Type     provider.Type `json:"type"`
	Versions []e2eVersion  `json:"versions"`
}

type e2eVersion struct {
	Name     string    `json:"name"`
	Type     string    `json:"type"`
	Value    string    `json:"value"`
	Contract string    `json:"contract"`
	Files    []e2eFile `json:"files"`
}

type e2eFile struct {
	SourcePath string `json:"sourcePath"`
}

// waits are what the framework's specs wait for. Without an interval, a spec gives up after a second.
var waits = []string{
	"controllers", "cluster", "control-plane", "worker-nodes", "machine-pool-nodes", "nodes-ready", "delete-cluster",
	"machine-upgrade", "control-plane-upgrade", "machine-deployment-upgrade", "machine-pool-upgrade", "machine-remediation",
	"machines", "machine-provisioned", "machine-deleted", "deployment-available", "autoscaler",
}

// interval is long enough for a cloud or a breakpoint, and looks often enough for machines that are only objects.
var interval = []string{"20m", "2s"}

// repository collects all files before any is written, so that a provider's error leaves the last repository whole.
type repository struct {
	dir workdir.Dir
	// contents maps each file's path to its bytes.
	contents   map[string][]byte
	clusterctl []configured
	e2e        []e2eProvider
}

func (r *repository) path(parts ...string) string {
	return r.dir.Join("clusterctl", filepath.Join(parts...))
}

// add adds a provider's files, and its entries in the configurations of clusterctl and of the e2e framework.
func (r *repository) add(current plan.Provider, contract string, components []byte, extra []file) {
	folder := r.path("repository", current.ClusterctlLabel, current.Version)
	componentsPath := filepath.Join(folder, "components.yaml")
	r.contents[componentsPath] = components

	address := (&url.URL{Scheme: "file", Path: componentsPath}).String()
	version := e2eVersion{Name: current.Version, Type: "url", Value: address, Contract: contract}
	for _, file := range extra {
		path := filepath.Join(folder, file.name)
		r.contents[path] = file.data
		version.Files = append(version.Files, e2eFile{path})
	}

	r.clusterctl = append(r.clusterctl, configured{current.ClusterctlName, current.Type, address})
	r.e2e = append(r.e2e, e2eProvider{current.ClusterctlName, current.Type, []e2eVersion{version}})
}

// forFramework returns the whole configuration of the e2e framework.
func (r *repository) forFramework(variables map[string]string, log io.Writer) e2eConfig {
	config := e2eConfig{Providers: slices.Clone(r.e2e), Variables: maps.Clone(variables), Intervals: map[string][]string{}}
	for _, wait := range waits {
		config.Intervals["default/wait-"+wait] = interval
	}

	// This one is how long a state must hold. Without it, a spec would look for a tenth of a second, and pass.
	config.Intervals["default/check-machines-stable"] = []string{"30s", "2s"}

	// Suites insist on a file with a network plugin, which machines that are only objects can do without. The framework
	// prefers a value in the environment to this one.
	if _, isGiven := variables["CNI"]; !isGiven {
		config.Variables["CNI"] = r.path("no-cni.yaml")
		r.contents[config.Variables["CNI"]] = []byte("# This is no network plugin. Set the variable CNI to the file of a real one.\n")
	}

	// The framework accepts exactly one provider of each of these types, under this name. It installs none on a cluster
	// that has controllers, so the entry may be empty, and the others run all the same.
	const accepted = "kubeadm"
	for _, single := range []provider.Type{provider.Bootstrap, provider.ControlPlane} {
		config.Providers = slices.DeleteFunc(config.Providers, func(each e2eProvider) bool {
			if each.Type == single && each.Name != accepted {
				fmt.Fprintf(log, "Left the %s %s out of e2e.yaml, since the framework accepts only %s.\n", single, each.Name, accepted)
			}
			return each.Type == single && each.Name != accepted
		})
		if !slices.ContainsFunc(config.Providers, func(each e2eProvider) bool { return each.Type == single }) {
			config.Providers = append(config.Providers, e2eProvider{accepted, single, []e2eVersion{}})
		}
	}
	return config
}

// write brings the files on disk up to date. A test may be reading them, so none that stays is ever missing.
func (r *repository) write(variables map[string]string, log io.Writer) error {
	// clusterctl takes each other key for a variable. The overrides folder keeps the user's own from shadowing this repository.
	forClusterctl := map[string]any{"providers": r.clusterctl, "overridesFolder": r.path("overrides")}
	for name, value := range variables {
		forClusterctl[name] = value
	}
	for path, config := range map[string]any{
		ClusterctlConfig(r.dir): forClusterctl, E2EConfig(r.dir): r.forFramework(variables, log),
		r.path("e2e-providers.yaml"): e2eConfig{Providers: r.e2e},
	} {
		r.contents[path], _ = yaml.Marshal(config) // Plain structs and maps always encode.
	}

	isKept := map[string]bool{}
	for path, data := range r.contents {
		if err := files.Write(path, data, files.Private); err != nil {
			return err
		}
		for ; files.IsWithin(path, r.path()); path = filepath.Dir(path) {
			isKept[path] = true
		}
	}

	// clusterctl would offer any version that is left over.
	return filepath.WalkDir(r.path("repository"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || isKept[path] {
			return nil
		}
		if err := os.RemoveAll(path); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}
