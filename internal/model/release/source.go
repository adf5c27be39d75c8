// Package release locates the files of Cluster API's and cert-manager's releases, and keeps them in the user's cache.
package release

import (
	"cmp"
	"os"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Source is where a project's releases are: a URL or a folder that holds VERSION/FILE.
type Source struct {
	location string
	dir      string
	// key is the setting that changes the source.
	key string
}

// ClusterAPI returns the source of Cluster API's releases.
func ClusterAPI(s *settings.Settings) Source {
	const github = "https://github.com/kubernetes-sigs/cluster-api/releases/download"
	return Source{cmp.Or(s.CAPIURL, github), s.Dir, "capi_url"}
}

// CertManager returns the source of cert-manager's releases.
func CertManager(s *settings.Settings) Source {
	const github = "https://github.com/cert-manager/cert-manager/releases/download"
	return Source{cmp.Or(s.CertManagerURL, github), s.Dir, "cert_manager_url"}
}

// Locate says where a file of a release comes from and where it is kept. A local file is used in place, so that
// an edit to it counts.
func (s Source) Locate(version, file string) plan.Download {
	if !strings.HasPrefix(s.location, "http://") && !strings.HasPrefix(s.location, "https://") {
		path := userfile.ResolvePath(s.dir, strings.TrimPrefix(s.location, "file://"))
		for _, candidate := range []string{path, path + "/" + version + "/" + file, path + "/" + file} {
			if info, err := os.Stat(candidate); err == nil && !info.IsDir() {
				return plan.Download{Path: candidate}
			}
		}
		return plan.Download{Path: path + "/" + version + "/" + file}
	}
	public := redact.URLs(strings.TrimRight(s.location, "/"))
	url := public
	if !strings.HasSuffix(url, "/"+file) {
		url += "/" + version + "/" + file
	}
	return plan.Download{URL: url, Path: workdir.UserCache("releases", digest.Of(public)[:12], version, file)}
}
