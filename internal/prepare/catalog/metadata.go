package catalog

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/inputs"
)

// Metadata is a provider's metadata.yaml.
type Metadata struct {
	APIVersion    string   `json:"apiVersion"`
	Kind          string   `json:"kind"`
	ReleaseSeries []Series `json:"releaseSeries"`
}

// Series ties a minor version to a Cluster API contract.
type Series struct {
	Major    int    `json:"major"`
	Minor    int    `json:"minor"`
	Contract string `json:"contract"`
}

// ReadMetadata reads the nearest metadata.yaml from dir up to the repo's root. It is empty if there is none.
func ReadMetadata(dir, repo string, record *inputs.Recorder) (Metadata, error) {
	var metadata Metadata
	for ; dir != ""; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, "metadata.yaml")
		if data, err := record.ReadFile(path); err == nil {
			if err := yaml.Unmarshal(data, &metadata); err != nil {
				message := fmt.Sprintf("this is not clusterctl's metadata (%v)", err)
				return metadata, finding.New(finding.Position{File: path}, message, "correct it, or set `version`")
			}
			break
		}
		if len(dir) <= len(repo) {
			break
		}
	}
	return metadata, nil
}

// Newest returns the newest series, or 0.0 if there is none.
func (m Metadata) Newest() Series {
	return slices.MaxFunc(append(slices.Clone(m.ReleaseSeries), Series{}), func(a, b Series) int {
		return cmp.Or(a.Major-b.Major, a.Minor-b.Minor)
	})
}

// DevVersion returns a version after any release of the series, so that clusterctl offers no upgrade over a build.
func (s Series) DevVersion() string {
	return fmt.Sprintf("v%d.%d.99", s.Major, s.Minor)
}
