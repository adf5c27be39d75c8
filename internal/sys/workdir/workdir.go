package workdir

import (
	"os"
	"path/filepath"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
)

// Name is the folder that holds all output.
const Name = ".tiltbuild"

// ImageFiles is the folder in an image's context that holds the copies of a provider's image_files.
const ImageFiles = ".image-files"

// Dir is a working directory: the parent of .tiltbuild.
type Dir string

// Join returns a path inside .tiltbuild.
func (d Dir) Join(parts ...string) string {
	return filepath.Join(append([]string{string(d), Name}, parts...)...)
}

// Plan returns the path of plan.json.
func (d Dir) Plan() string { return d.Join("plan.json") }

// Snapshot returns the file that holds the settings and variables which a library's caller gave.
func (d Dir) Snapshot() string { return d.Join("settings-snapshot.json") }

// YAML returns the path of a file of manifests, such as NAME.provider.yaml.
func (d Dir) YAML(name, kind string) string { return d.Join("yaml", name+"."+kind+".yaml") }

// ImageContext returns the folder that a provider's image is built from. It holds only what goes into the image.
func (d Dir) ImageContext(name string) string { return d.Join("bin", name) }

// State returns a path among a provider's other files.
func (d Dir) State(name string, parts ...string) string {
	return d.Join(append([]string{"state", name}, parts...)...)
}

// Dockerfile returns the path of a provider's Dockerfile.
func (d Dir) Dockerfile(name string) string { return d.State(name, "Dockerfile") }

// ImageBinary returns the path of a provider's binary for its image.
func (d Dir) ImageBinary(name string) string { return filepath.Join(d.ImageContext(name), "manager") }

// HostBinary returns the path of a provider's binary for this machine.
func (d Dir) HostBinary(name string) string { return d.State(name, "manager") }

// BuiltWithFile returns the file that tells with which settings a provider's binary was built.
func (d Dir) BuiltWithFile(name string) string { return d.State(name, "built-with") }

// SourcesFile returns the file that lists a provider's Go packages. Tilt watches it, and so learns of a new import.
func (d Dir) SourcesFile(name string) string { return d.State(name, "sources.json") }

// UnsetFields returns the file that lists the fields of a provider's objects in which a variable has no value.
func (d Dir) UnsetFields(name string) string { return d.State(name, "unset.json") }

// GeneratorFile returns the file that holds the command of a provider's generator, if the plan has it masked.
func (d Dir) GeneratorFile(name string) string { return d.State(name, "generate.json") }

// Fingerprints returns the file by which each command recognises the secrets of the others, and of earlier runs.
func (d Dir) Fingerprints() string { return d.Join("fingerprints.json") }

// CA returns the file of the certificate authority for webhooks.
func (d Dir) CA() string { return d.Join("ca.pem") }

// HostHelp returns the file that lists the flags of a provider's binary for the host.
func (d Dir) HostHelp(name string) string { return d.State(name, "help.json") }

// HostArguments returns the file that holds the arguments of a controller's last start on the host, secrets masked.
func (d Dir) HostArguments(name string) string { return d.State(name, "arguments.json") }

// Create makes .tiltbuild, which ignores itself in git.
func (d Dir) Create() error {
	return files.Write(d.Join(".gitignore"), []byte("*\n"), files.Public)
}

// LockFile returns the path of a named lock.
func (d Dir) LockFile(name string) string { return d.Join("locks", name) }

// BuildLock returns the lock that a provider's build holds.
func (d Dir) BuildLock(name string) string { return d.LockFile("build-" + name) }

// UserCache returns a path in the cache of downloads and tools that all working directories share.
func UserCache(parts ...string) string {
	root := os.Getenv("TILT_PREPARE_CACHE")
	if root == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			base = Name
		}
		root = filepath.Join(base, "tilt-prepare")
	}
	if absolute, err := filepath.Abs(root); err == nil {
		root = absolute
	}
	return filepath.Join(append([]string{root}, parts...)...)
}

// MarkUsed notes that an entry of the user's cache is still used, which keeps it from being pruned. It does so only
// once a day, since Tilt may be watching the entry and would load again.
func MarkUsed(entry string) {
	if info, err := os.Stat(entry); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
		_ = os.Chtimes(entry, time.Time{}, time.Now()) // A cache that is read-only is not pruned either.
	}
}

// These archives are in an image's context. They give the image a home folder and time zones, and its users.
const (
	ImageBasics = ".tilt-basics.tar"
	ImageUsers  = ".tilt-users.tar"
)
