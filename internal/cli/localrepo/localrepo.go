// Package localrepo writes a clusterctl repository and configuration that hold the enabled providers' unreleased versions.
package localrepo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/model/inventory"
	"github.com/tilt-prepare/tilt-prepare/internal/model/release"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/inputs"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// fallbackContract is for a set of providers none of which has a metadata.yaml.
const fallbackContract = "v1beta2"

type config struct {
	Providers []configured `json:"providers"`
	// OverridesFolder keeps the user's own overrides from shadowing this repository.
	OverridesFolder string `json:"overridesFolder"`
}

type configured struct {
	Name string        `json:"name"`
	Type provider.Type `json:"type"`
	URL  string        `json:"url"`
}

// e2eProvider is an entry of `providers` in the configuration of Cluster API's e2e framework.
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

// Write writes the repository under .tiltbuild, and returns the path of its clusterctl configuration.
func Write(ctx context.Context, project *prepare.Project, p *plan.Plan, log io.Writer) (string, error) {
	if err := p.Err(); err != nil {
		return "", err
	}

	repo := repository{root: project.Dir.Join("clusterctl"), contents: map[string][]byte{}}
	contract := fallbackContract
	for i, current := range p.Providers {
		if len(current.Downloads) > 0 {
			return "", errors.Errorf("the release of %s has not been downloaded; run `tilt-prepare download`", current.Name)
		}
		if current.Type == provider.Other || current.Version == "" {
			fmt.Fprintf(log, "Left out %s, which is not in clusterctl's inventory.\n", current.Name)
			continue
		}

		// The core comes first, and its contract is the default for the others.
		definition := project.Catalog.Enabled[i]
		metadata, err := readMetadata(ctx, project, definition, log)
		if err != nil {
			return "", err
		}
		series := seriesOf(&metadata, current.Version, contract)
		if current.Type == provider.Core {
			contract = series.Contract
		}

		components, err := render.Components(ctx, definition)
		if err != nil {
			return "", errors.Wrap(err, current.Name)
		}
		extra, err := metadataAndTemplates(p, current.Name, metadata)
		if err != nil {
			return "", err
		}
		repo.add(current, series.Contract, components, extra)

		if current.Controller != nil {
			fmt.Fprintf(log, "%s %s: `clusterctl init` would run the image %s, not Tilt's build.\n", current.ClusterctlLabel,
				current.Version, current.Controller.Image)
		}
	}
	return repo.write()
}

// repository collects all files before any is written, so that a provider's error leaves the last repository whole.
type repository struct {
	root string
	// contents maps each file's path to its bytes.
	contents   map[string][]byte
	clusterctl []configured
	e2e        []e2eProvider
}

// add adds a provider's files, and its entries in the configurations of clusterctl and of the e2e framework.
func (r *repository) add(current plan.Provider, contract string, components []byte, extra []file) {
	folder := filepath.Join(r.root, "repository", current.ClusterctlLabel, current.Version)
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

// write replaces the repository on disk, and returns the path of its clusterctl configuration.
func (r *repository) write() (string, error) {
	// Plain structs always encode.
	configPath := filepath.Join(r.root, "clusterctl.yaml")
	r.contents[configPath], _ = yaml.Marshal(config{Providers: r.clusterctl, OverridesFolder: filepath.Join(r.root, "overrides")})
	r.contents[filepath.Join(r.root, "e2e-providers.yaml")], _ = yaml.Marshal(map[string][]e2eProvider{"providers": r.e2e})

	// The old files go first, since clusterctl would offer any version that is left among them.
	if err := os.RemoveAll(filepath.Join(r.root, "repository")); err != nil {
		return "", err
	}
	for path, data := range r.contents {
		if err := files.Write(path, data, files.Private); err != nil {
			return "", err
		}
	}
	return configPath, nil
}

func readMetadata(ctx context.Context, project *prepare.Project, d catalog.Definition, log io.Writer) (catalog.Metadata, error) {
	dir, repo := d.Context, d.Repo
	if d.Metadata.Path != "" {
		if err := release.Of(project.Settings, d.Name).Fetch(ctx, d.Metadata, log); err != nil {
			if d.Config.Release == "" {
				return catalog.Metadata{}, err
			}
			fmt.Fprintf(log, "Warning: no metadata.yaml is beside the release of %s, so it gets the core's contract.\n", d.Name)
			return catalog.Metadata{}, nil
		}
		dir, repo = filepath.Dir(d.Metadata.Path), filepath.Dir(d.Metadata.Path)
	}
	return catalog.ReadMetadata(dir, repo, inputs.NewRecorder(nil))
}

// seriesOf returns the series of a version, and adds it to the metadata if it is missing, since clusterctl would
// refuse that version.
func seriesOf(metadata *catalog.Metadata, version, contract string) catalog.Series {
	metadata.APIVersion, metadata.Kind = inventory.APIVersion, "Metadata"
	wanted := catalog.Series{Contract: cmp.Or(metadata.Newest().Contract, contract)}
	_, _ = fmt.Sscanf(version, "v%d.%d", &wanted.Major, &wanted.Minor) // The version is canonical.
	for _, series := range metadata.ReleaseSeries {
		if series.Major == wanted.Major && series.Minor == wanted.Minor {
			return series
		}
	}
	metadata.ReleaseSeries = append(metadata.ReleaseSeries, wanted)
	return wanted
}

type file struct {
	name string
	data []byte
}

// metadataAndTemplates returns a provider's metadata and templates. A template whose file name is taken, or is not
// one of clusterctl's, goes by its name in the plan.
func metadataAndTemplates(p *plan.Plan, providerName string, metadata catalog.Metadata) ([]file, error) {
	data, err := yaml.Marshal(metadata)
	found := []file{{"metadata.yaml", data}}
	for _, template := range p.Templates {
		if template.Provider != providerName || template.Error != "" || err != nil {
			continue
		}
		name := filepath.Base(template.File)
		isNamed := strings.HasPrefix(name, "cluster-template") || strings.HasPrefix(name, "clusterclass-")
		if !isNamed || template.Folder != "" || slices.ContainsFunc(found, func(f file) bool { return f.name == name }) {
			name = "cluster-template-" + template.Name + ".yaml"
			if template.ClusterClass {
				name = "clusterclass-" + strings.TrimSuffix(template.Name, ".clusterclass") + ".yaml"
			}
		}
		data, err = userfile.ReadText(template.File, userfile.MaxTemplate)
		found = append(found, file{name, data})
	}
	return found, err
}
