package kustomize

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// inspect learns from a kustomization what the file system's calls do not show. An error stops the run.
func (f *fileSystem) inspect(path string, data []byte) error {
	var k types.Kustomization
	if k.Unmarshal(data) != nil {
		_, err := userfile.Stream(path, data)
		return err // kustomize reports any mistake that is not one of YAML.
	}
	f.notices.holdFor(k)
	k.FixKustomization()

	// The schema is global, so Build starts again and runs such a kustomization alone.
	if len(k.OpenAPI) > 0 && !f.ownSchema {
		f.wantsOwnSchema = true
		return errors.New("the kustomization brings its own OpenAPI schema")
	}

	// helm reads charts from the disk by itself, so their folders are recorded after the run.
	if len(k.HelmCharts) > 0 || len(k.HelmChartInflationGenerator) > 0 {
		globals := cmp.Or(k.HelmGlobals, &types.HelmGlobals{})
		f.chartHomes = append(f.chartHomes, entryPath(path, cmp.Or(globals.ChartHome, types.HelmDefaultHome)))
	}

	// A generator plugin may read a CRD in ways that the shortcut cannot see.
	if len(k.Generators) > 0 {
		f.cutter.unsafe = true
	}

	f.noteResources(path, data, k)
	return f.noteOtherFiles(path, data, k)
}

// entryPath returns the real path of an entry of the kustomization at path.
func entryPath(path, entry string) string {
	return userfile.RealPath(userfile.ResolvePath(filepath.Dir(path), entry))
}

// noteResources notes each resource and component of a kustomization as local, remote or missing.
func (f *fileSystem) noteResources(path string, data []byte, k types.Kustomization) {
	for _, entry := range slices.Concat(k.Resources, k.Components) {
		local := entryPath(path, entry)
		switch _, err := os.Stat(local); {
		case err == nil:
			f.roles[local] |= resource
		case looksRemote(entry):
			f.addRemote(entry, positionOf(path, data, entry))
		default:
			f.noteMissing(path, data, entry)
		}
	}
}

// noteOtherFiles notes the role of each other file that a kustomization names, and which of them are remote or missing.
func (f *fileSystem) noteOtherFiles(path string, data []byte, k types.Kustomization) error {
	sources, patches, instructions := generatorSources(k), patchesOf(k), instructionFiles(k)
	for role, entries := range map[role][]string{generated: sources, patch: patches, instruction: instructions} {
		for _, entry := range entries {
			f.roles[entryPath(path, entry)] |= role
		}
	}

	for _, entry := range slices.Concat(sources, patches, instructions) {
		// An entry may be a patch's own text, which is held to the limits of a file.
		if err := userfile.CheckLimits("", []byte(entry)); err != nil {
			return finding.New(finding.Position{File: path}, "in a patch that is written here: "+err.Error(), "")
		}

		switch _, err := os.Stat(entryPath(path, entry)); {
		case strings.ContainsAny(entry, "\n {"):
		case looksRemote(entry):
			// A remote file does not come through the file system, so it may change a schema unseen.
			f.addRemote(entry, positionOf(path, data, entry))
			f.cutter.unsafe = true
		case errors.Is(err, os.ErrNotExist):
			f.noteMissing(path, data, entry)
		}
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
	for _, each := range slices.Concat(k.Patches, k.PatchesJson6902) {
		patches = append(patches, cmp.Or(each.Path, each.Patch))
	}
	for _, each := range k.PatchesStrategicMerge {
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

// Includes reports whether a folder has a kustomization that lists another folder among its resources.
func Includes(dir, other string, record *cache.Recorder) bool {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		path := filepath.Join(dir, name)
		if !record.Exists(path) {
			continue
		}

		var k types.Kustomization
		text, err := record.ReadText(path, userfile.MaxManifest)
		if err != nil || k.Unmarshal(text) != nil {
			return true // It may, and building it reports the mistake.
		}
		k.FixKustomization()
		return slices.ContainsFunc(k.Resources, func(entry string) bool { return entryPath(path, entry) == userfile.RealPath(other) })
	}
	return false
}
