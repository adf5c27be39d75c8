package kustomize

import (
	"bytes"
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// inspect learns from a kustomization what the file system's calls do not show. An error stops the run.
func (f *fileSystem) inspect(path string, data []byte) error {
	var k types.Kustomization
	if k.Unmarshal(data) != nil {
		_, err := userfile.Stream(path, data)
		return err // kustomize reports any other mistake.
	}
	f.notices.holdFor(k)
	k.FixKustomization()
	dir := filepath.Dir(path)
	local := func(entry string) string { return userfile.RealPath(userfile.ResolvePath(dir, entry)) }

	if len(k.OpenAPI) > 0 && !f.ownSchema {
		f.wantsOwnSchema = true
		return errors.New("the kustomization brings its own OpenAPI schema")
	}
	if len(k.HelmCharts) > 0 || len(k.HelmChartInflationGenerator) > 0 {
		globals := cmp.Or(k.HelmGlobals, &types.HelmGlobals{})
		f.chartHomes = append(f.chartHomes, local(cmp.Or(globals.ChartHome, types.HelmDefaultHome)))
	}
	for _, entry := range slices.Concat(k.Resources, k.Components) {
		_, err := os.Stat(local(entry))
		switch {
		case err == nil:
			f.roles[local(entry)] |= resource
		case looksRemote(entry):
			f.addRemote(entry)
		default:
			before, _, _ := bytes.Cut(data, []byte(entry))
			at := finding.Position{File: path, Line: bytes.Count(before, []byte("\n")) + 1}
			f.mistakes = append(f.mistakes, finding.New(at, local(entry)+" does not exist", generateCure))
		}
	}
	sources := generatorSources(k)
	patches, instructions := patchesOf(k), instructionFiles(k)
	for role, entries := range map[role][]string{generated: sources, patch: patches, instruction: instructions} {
		for _, entry := range entries {
			f.roles[local(entry)] |= role
		}
	}
	for _, entry := range slices.Concat(sources, patches, instructions) {
		// It may be the text itself, and not a file's name.
		if err := userfile.CheckLimits("", []byte(entry)); err != nil {
			return finding.New(finding.Position{File: path}, "in a patch that is written here: "+err.Error(), "")
		}
		if looksRemote(entry) && !strings.ContainsAny(entry, "\n {") {
			f.addRemote(entry)
			// It does not come through the file system, so it may reach into a schema unseen.
			f.cutter.unsafe = true
		}
	}
	if len(k.Generators) > 0 {
		f.cutter.unsafe = true
	}
	return nil
}

func generatorSources(k types.Kustomization) []string {
	var generators []types.GeneratorArgs
	for _, generator := range k.ConfigMapGenerator {
		generators = append(generators, generator.GeneratorArgs)
	}
	for _, generator := range k.SecretGenerator {
		generators = append(generators, generator.GeneratorArgs)
	}
	var files []string
	for _, generator := range generators {
		files = append(files, generator.EnvSources...)
		for _, source := range generator.FileSources {
			if _, file, named := strings.Cut(source, "="); named {
				source = file
			}
			files = append(files, source)
		}
	}
	return files
}

// patchesOf returns the file, or the text, of each patch.
func patchesOf(k types.Kustomization) []string {
	var patches []string
	for _, each := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // kustomize still reads it.
		patches = append(patches, cmp.Or(each.Path, each.Patch))
	}
	for _, each := range k.PatchesStrategicMerge { //nolint:staticcheck // kustomize still reads it.
		patches = append(patches, string(each))
	}
	return patches
}

// instructionFiles returns the other files that tell kustomize what to change.
func instructionFiles(k types.Kustomization) []string {
	files := slices.Concat(k.Crds, k.Configurations, k.Generators, k.Transformers, k.Validators)
	files = append(files, k.OpenAPI["path"])
	for _, replacement := range k.Replacements {
		files = append(files, replacement.Path)
	}
	for _, chart := range k.HelmCharts {
		files = append(append(files, chart.ValuesFile), chart.AdditionalValuesFiles...)
	}
	return files
}

func looksRemote(entry string) bool {
	user, _, hasUser := strings.Cut(entry, "@")
	return strings.Contains(entry, "://") || strings.HasPrefix(entry, "github.com") ||
		hasUser && !strings.Contains(user, "/") && strings.Contains(entry, ":")
}

func (f *fileSystem) addRemote(entry string) {
	f.remotes = append(f.remotes, entry)
	if !isPinned(entry) {
		f.record.Volatile = "the remote " + redact.URLs(entry) + " is not pinned to a version or a commit"
	}
}

// isPinned reports whether a remote names a commit or a full version: as its git ref or, for a file, as a folder in its URL.
func isPinned(remote string) bool {
	pin := regexp.MustCompile(`^([0-9a-f]{40}|(.*/)?v?\d+\.\d+\.\d+(-(alpha|beta|rc)[.\d]*)?)$`)
	address, rawQuery, _ := strings.Cut(remote, "?")
	query, _ := url.ParseQuery(rawQuery)
	if ref := cmp.Or(query.Get("ref"), query.Get("version")); ref != "" {
		return pin.MatchString(ref)
	}
	isFile := strings.HasPrefix(address, "http") && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(address))
	return isFile && slices.ContainsFunc(strings.Split(address, "/"), pin.MatchString)
}
