package kustomize

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
)

// remote is a URL or a git repository that a kustomization names.
type remote struct {
	address string
	at      finding.Position
}

func looksRemote(entry string) bool {
	user, _, hasUser := strings.Cut(entry, "@")
	isSSH := hasUser && !strings.Contains(user, "/") && strings.Contains(entry, ":")
	return strings.Contains(entry, "://") || strings.HasPrefix(entry, "github.com") || isSSH
}

func (f *fileSystem) addRemote(entry string, at finding.Position) {
	f.remotes = append(f.remotes, remote{entry, at})
	if !isPinned(entry) {
		f.record.Volatile = "the remote " + redact.URLs(entry) + " is not pinned to a version or a commit"
	}
}

// isPinned reports whether a remote names a commit or a full version: as its git ref or, for a file, as a folder in its URL.
func isPinned(remote string) bool {
	pin := regexp.MustCompile(`^([0-9a-f]{40}|(.*/)?v?\d+\.\d+\.\d+(-(alpha|beta|rc)[.\d]*)?)$`)
	address, rawQuery, _ := strings.Cut(remote, "?")
	query, _ := url.ParseQuery(rawQuery) // A malformed parameter is left out.
	if ref := cmp.Or(query.Get("ref"), query.Get("version")); ref != "" {
		return pin.MatchString(ref)
	}
	isFile := strings.HasPrefix(address, "http") && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(address))
	return isFile && slices.ContainsFunc(strings.Split(address, "/"), pin.MatchString)
}
