package clusterctl

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/internal/release"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// fallbackContract is for a set of providers none of which has a metadata.yaml.
const fallbackContract = "v1beta2"

// ClusterctlConfig returns the path of the repository's configuration for clusterctl.
func ClusterctlConfig(dir workdir.Dir) string { return dir.Join("clusterctl", "clusterctl.yaml") }

// E2EConfig returns the path of its configuration for Cluster API's e2e framework.
func E2EConfig(dir workdir.Dir) string { return dir.Join("clusterctl", "e2e.yaml") }

// Refresh is Write, unless the repository was made from the same inputs. It says nothing.
func Refresh(ctx context.Context, project *prepare.Project, p *plan.Plan, variables Variables) error {
	var read, versions []string
	for _, current := range p.Providers {
		read, versions = append(read, current.Inputs...), append(versions, current.Name, current.Version, current.Digest)
	}
	for _, template := range p.Templates {
		read = append(read, template.File)
	}
	program, _ := os.Executable()          // Without it, the digest is empty.
	build, _ := digest.Executable(program) // A missing file has no digest.
	inputs := digest.Of(build, versions, variables.Plain, p.Templates, digest.Files(append(read, p.Watch...), time.Time{}))

	stamp := project.Dir.Join("clusterctl", "made-from")
	if last := files.ReadOrEmpty(stamp); string(last) == inputs {
		return nil
	}
	if err := Write(ctx, project, p, variables, io.Discard); err != nil {
		return err
	}
	return files.Write(stamp, []byte(inputs), files.Private)
}

// Write writes the repository and its configurations under .tiltbuild.
func Write(ctx context.Context, project *prepare.Project, p *plan.Plan, variables Variables, log io.Writer) error {
	if err := p.Err(); err != nil {
		return err
	}

	repo := repository{dir: project.Dir, contents: map[string][]byte{}}
	contract := fallbackContract
	for i, current := range p.Providers {
		if len(current.Downloads) > 0 {
			return errors.Errorf("the release of %s has not been downloaded; run `tilt-prepare download`", current.Name)
		}
		if current.Type == provider.Other || current.Version == "" {
			fmt.Fprintf(log, "Left out %s, which is not in clusterctl's inventory.\n", current.Name)
			continue
		}

		// The core comes first, and its contract is the default for the others.
		definition := project.Catalog.Enabled[i]
		metadata, err := readMetadata(ctx, project, definition, log)
		if err != nil {
			return err
		}
		series := seriesOf(&metadata, current.Version, contract)
		if current.Type == provider.Core {
			contract = series.Contract
		}

		components, err := render.Components(ctx, definition)
		if err != nil {
			return errors.Wrap(err, current.Name)
		}
		extra, err := metadataAndTemplates(p, current, metadata)
		if err != nil {
			return err
		}
		repo.add(current, series.Contract, components, extra)

		if current.Controller != nil {
			fmt.Fprintf(log, "%s %s: `clusterctl init` would run the image %s, not Tilt's build.\n", current.ClusterctlLabel,
				current.Version, current.Controller.Image)
		}
	}
	warnOfUnreachable(p, log)
	return repo.write(variables.Plain, log)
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
	return catalog.ReadMetadata(dir, repo, cache.NewRecorder(nil))
}

// seriesOf returns the series of a version, and adds it to the metadata if it is missing, since clusterctl would
// refuse that version.
func seriesOf(metadata *catalog.Metadata, version, contract string) catalog.Series {
	metadata.APIVersion, metadata.Kind = manifest.InventoryAPIVersion, "Metadata"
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

// metadataAndTemplates returns a provider's metadata and templates. clusterctl looks for templates only among an
// infrastructure provider's, so that gets those of the other types too. A template whose file name is taken, or is not
// one of clusterctl's, goes by its name in the plan.
func metadataAndTemplates(p *plan.Plan, current plan.Provider, metadata catalog.Metadata) ([]file, error) {
	templates := slices.DeleteFunc(slices.Clone(p.Templates), func(t plan.Template) bool { return t.Provider != current.Name })
	for _, template := range p.Templates {
		if current.Type == provider.Infrastructure && isGuest(p, template) {
			templates = append(templates, template)
		}
	}

	data, err := yaml.Marshal(metadata)
	found := []file{{"metadata.yaml", data}}
	for _, template := range templates {
		if template.Error != "" || err != nil {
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

// isGuest reports whether a template belongs to no infrastructure provider.
func isGuest(p *plan.Plan, template plan.Template) bool {
	owner := p.Provider(template.Provider)
	return owner == nil || owner.Type != provider.Infrastructure
}

// warnOfUnreachable says how to use the templates when there is no infrastructure provider to file them under.
func warnOfUnreachable(p *plan.Plan, log io.Writer) {
	if len(p.Templates) > 0 && !slices.ContainsFunc(p.Providers, func(each plan.Provider) bool { return each.Type == provider.Infrastructure }) {
		fmt.Fprintf(log, "No infrastructure provider is enabled, so give `clusterctl generate cluster` a template's file, as in `--from %s`.\n",
			shellquote.Join(p.Templates[0].File))
	}
}
