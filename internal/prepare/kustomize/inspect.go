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

	"sigs.k8s.io/kustomize/api/types"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// inspect learns from a kustomization what the file system's calls do not show. kustomize reports one that is malformed.
func (f *fileSystem) inspect(path string, data []byte) {
	var k types.Kustomization
	if k.Unmarshal(data) != nil {
		return
	}
	f.notices.holdFor(k)
	k.FixKustomization()
	dir := filepath.Dir(path)
	local := func(entry string) string { return userfile.RealPath(userfile.ResolvePath(dir, entry)) }

	f.wantsOwnSchema = f.wantsOwnSchema || len(k.OpenAPI) > 0 && !f.ownSchema
	if len(k.HelmCharts) > 0 || len(k.HelmChartInflationGenerator) > 0 {
		globals := cmp.Or(k.HelmGlobals, &types.HelmGlobals{})
		f.chartHomes = append(f.chartHomes, local(cmp.Or(globals.ChartHome, types.HelmDefaultHome)))
	}
	for _, entry := range slices.Concat(k.Resources, k.Components) {
		_, err := os.Stat(local(entry))
		switch {
		case err == nil:
			f.resources[local(entry)] = true
		case looksRemote(entry):
			f.addRemote(entry)
		default:
			before, _, _ := bytes.Cut(data, []byte(entry))
			at := finding.Position{File: path, Line: bytes.Count(before, []byte("\n")) + 1}
			f.missing = append(f.missing, finding.New(at, local(entry)+" does not exist", generateCure))
		}
	}
	sources := generatorSources(k)
	for _, entry := range sources {
		f.generated[local(entry)] = true
	}
	for _, entry := range slices.Concat(sources, instructionFiles(k)) {
		if looksRemote(entry) && !strings.Contains(entry, "\n") {
			f.addRemote(entry)
			// It does not come through the file system, so it may reach into a schema unseen.
			f.cutter.unsafe = true
		}
	}
	if len(k.Generators) > 0 {
		f.cutter.unsafe = true
	}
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

// instructionFiles are the files that tell kustomize what to change.
func instructionFiles(k types.Kustomization) []string {
	files := slices.Concat(k.Crds, k.Configurations, k.Generators, k.Transformers, k.Validators, []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // kustomize still reads the old field.
		files = append(files, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // kustomize still reads the old field.
		files = append(files, string(patch))
	}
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
