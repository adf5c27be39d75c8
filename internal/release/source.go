// Package release locates the files of providers' and cert-manager's releases, and keeps them in the user's cache.
package release

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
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

// Of returns the source of a provider's release: its own `release`, or else Cluster API's.
func Of(s *settings.Settings, name string) Source {
	if location := s.Providers[name].Release; location != "" {
		return Source{location, s.Dir, "providers." + name + ".release"}
	}
	return ClusterAPI(s)
}

// Files returns the components of a source that names them itself, and the metadata beside them.
func (s Source) Files(version string) (components, metadata plan.Download) {
	const metadataFile = "metadata.yaml"
	if !s.isRemote() {
		path := s.localPath()
		return plan.Download{Path: path}, plan.Download{Path: filepath.Join(filepath.Dir(path), metadataFile)}
	}

	address, _ := s.split()
	beside := address[:strings.LastIndex(address, "/")+1] + metadataFile
	return s.download(address, version, "components.yaml"), s.download(beside, version, metadataFile)
}

// split returns a remote source's URL without its user and its query, and that query with its question mark.
func (s Source) split() (address, query string) {
	whole := redact.WithoutUsers(s.location)
	address, _, _ = strings.Cut(whole, "?")
	return strings.TrimRight(address, "/"), whole[len(address):]
}

// download returns a file of a remote source as the plan shows it. The query may hold a token, and may as well select
// the file, so it is masked and yet tells the folders in the cache apart. So does the user's name.
func (s Source) download(address, version, file string) plan.Download {
	source, query := s.split()
	folder := digest.Of(s.user().Username() + source + query)[:12]
	return plan.Download{URL: redact.URLs(address + query), Path: workdir.UserCache("releases", folder, version, file)}
}

// user returns the credentials in a remote source's URL, or nil.
func (s Source) user() *url.Userinfo {
	source, err := url.Parse(s.location)
	if err != nil {
		return nil // The download reports that.
	}
	return source.User
}

func (s Source) isRemote() bool {
	return strings.HasPrefix(s.location, "http://") || strings.HasPrefix(s.location, "https://")
}

func (s Source) localPath() string {
	return userfile.ResolvePath(s.dir, strings.TrimPrefix(s.location, "file://"))
}

// CertManager returns the source of cert-manager's releases.
func CertManager(s *settings.Settings) Source {
	const github = "https://github.com/cert-manager/cert-manager/releases/download"
	return Source{cmp.Or(s.CertManagerURL, github), s.Dir, "cert_manager_url"}
}

// Locate says where a file of a release comes from and where it is kept. A local file is used in place, so that
// an edit to it counts.
func (s Source) Locate(version, file string) plan.Download {
	if !s.isRemote() {
		path := s.localPath()
		for _, candidate := range []string{path, path + "/" + version + "/" + file, path + "/" + file} {
			if info, err := os.Stat(candidate); err == nil && !info.IsDir() {
				return plan.Download{Path: candidate}
			}
		}
		return plan.Download{Path: path + "/" + version + "/" + file}
	}

	address, _ := s.split()
	if !strings.HasSuffix(address, "/"+file) {
		address += "/" + version + "/" + file
	}
	return s.download(address, version, file)
}
