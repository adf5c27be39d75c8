package release

import (
	"os"
	"path/filepath"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// ClusterAPIModule is the path of Cluster API's Go module.
const ClusterAPIModule = "sigs.k8s.io/cluster-api"

// APIModule is the module that holds Cluster API's types, in the versions that have split them off.
const APIModule = ClusterAPIModule + "/api"

// Module says where a Go module, given as PATH@VERSION, comes from and where its download is noted. The note holds
// the module's folder, so preparing finds that without running the go command, and Tilt can watch for it.
func Module(query string) plan.Download {
	return plan.Download{URL: query, Path: workdir.UserCache("modules", digest.Of(query)[:12])}
}

// ModuleDir returns the folder of a module that was downloaded and is still there, or "". That counts as a use of its note.
func ModuleDir(query string) string {
	dir := files.ReadOrEmpty(Module(query).Path)
	if _, err := os.Stat(filepath.Join(string(dir), "go.mod")); err != nil || len(dir) == 0 {
		return ""
	}

	workdir.MarkUsed(Module(query).Path)
	return string(dir)
}

// NoteModule records where a module was downloaded to.
func NoteModule(query, dir string) error {
	// A note that is left from before Go's cache was cleaned has the same content, and Tilt must see a change.
	_ = os.Remove(Module(query).Path)
	return files.Write(Module(query).Path, []byte(dir), files.Public)
}
