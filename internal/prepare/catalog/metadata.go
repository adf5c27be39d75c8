package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"
	"sigs.k8s.io/yaml"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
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

// metadataFolders are the usual places of metadata.yaml below a provider's folder.
var metadataFolders = []string{"config/metadata", "config/clusterctl", "config/release", "config"}

// ReadMetadata reads the nearest metadata.yaml from dir up to the repo's root, or else one in a usual place below dir.
// It is empty if there is none.
func ReadMetadata(dir, repo string, record *cache.Recorder) (Metadata, error) {
	var folders []string
	for above := dir; above != ""; above = filepath.Dir(above) {
		folders = append(folders, above)
		if len(above) <= len(repo) || above == filepath.Dir(above) {
			break
		}
	}
	for _, below := range metadataFolders {
		folders = append(folders, filepath.Join(dir, below))
	}
	var metadata Metadata
	for _, folder := range folders {
		path := filepath.Join(folder, "metadata.yaml")
		text, err := record.ReadText(path, userfile.MaxSettings)
		if errors.As(err, new(*fs.PathError)) {
			continue
		}
		var documents []manifest.Document
		if err == nil {
			documents, err = manifest.Documents(path, text, nil)
		}
		if len(documents) > 0 && yaml.Unmarshal(documents[0].YAML, &metadata) != nil {
			const fix = "give it releaseSeries with major, minor and contract, or set `version`"
			err = finding.New(documents[0].Position, "this is not clusterctl's metadata", fix)
		}
		return metadata, err
	}
	return metadata, nil
}

// ClusterctlSettings is the clusterctl-settings.json that Cluster API's script for local repositories reads.
type ClusterctlSettings struct {
	Name   string `json:"name"`
	Config struct {
		NextVersion string `json:"nextVersion"`
	} `json:"config"`
}

// ReadClusterctlSettings reads that file in a folder. It is only a hint, so one that cannot be read is empty.
func ReadClusterctlSettings(dir string, record *cache.Recorder) (found ClusterctlSettings) {
	if dir != "" {
		text, _ := record.ReadText(filepath.Join(dir, "clusterctl-settings.json"), userfile.MaxSettings)
		_ = json.Unmarshal(text, &found)
	}
	return found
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
