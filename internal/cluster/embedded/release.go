package embedded

import (
	"cmp"
	"context"
	"crypto"
	_ "crypto/sha256" // These two make their crypto.Hash usable.
	_ "crypto/sha512"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// releaseVersion is the Kubernetes that is downloaded. envtest has no archive of each patch release.
const releaseVersion = "v1.36.2"

const mirrorVariable = "TILT_PREPARE_KUBERNETES_URL"

// These variables give the checksum of the user's own build of a file, which then counts in place of the official one.
const (
	envtestSumVariable = "TILT_PREPARE_ENVTEST_SHA512"
	managerSumVariable = "TILT_PREPARE_CONTROLLER_MANAGER_SHA256"
)

// platform is this machine's, as it stands in the names of files.
var platform = build.HostPlatform.OS + "-" + build.HostPlatform.Arch

// envtestSums are the archives' SHA-512s by platform, from controller-tools' envtest-releases.yaml.
var envtestSums = map[string]string{
	"darwin-amd64": "b4fe9f973cd1992e3880f8b230ed32c0c243b83371591e3e3315f4404df2cdbef8ee94eeb9bb245b7e5feb987d5c4a76c43e0877654ab73f00d7bbc2b9984514",
	"darwin-arm64": "9278f9e5af556b2f1f2d139769c1f0d717c7b4426917fdebdba898bcb725a916e4910d6160886194ff9be9589ea7c5c32c2b8ae0754703874b7c8ba8ddfc41ce",
	"linux-amd64":  "ea743186c8a799f5cf8faf16969f86189d003cb7d130e0ac4b58789f1e5748dcf30ebe91c837a10d5ac415383da3e10b9e64d65785c938c23e739781cfb76f08",
	"linux-arm64":  "2d72ee985a8e262a3c57dc9f7f0fd891f6a8c7bf7ebaa2db6dc6d8eac8ae28181afe51c1f368b67756cdb40b10de9b205609e1726e5f27f7c6d824dd9c6649ac",
}

// managerSums are kube-controller-manager's SHA-256s by platform. Where none is pinned, the official site tells it.
var managerSums = map[string]string{
	"linux-amd64": "6332e45474baf6362f50394d8f7c6002274db04d68fe51dbe2229ef5c0b21e3c",
}

// release is a source that downloads an official file: a program, or an archive of several.
type release struct {
	name     string
	programs []string
	// site is where the file is published, and path is its place below that or below a mirror.
	site, path string
	// hash is the kind of its checksum, and sumSuffix that of the file beside it on the site that holds one.
	hash      crypto.Hash
	sumSuffix string
	// pinnedSum is its official checksum, if that is known beforehand. The user's sumVariable may give another.
	pinnedSum, sumVariable string
}

func envtestRelease() release {
	const name = "envtest-" + releaseVersion
	return release{
		name: name, programs: []string{etcd, apiServer},
		site: "https://github.com/kubernetes-sigs/controller-tools/releases/download",
		path: name + "/" + name + "-" + platform + ".tar.gz",
		hash: crypto.SHA512, sumSuffix: ".sha512", pinnedSum: envtestSums[platform], sumVariable: envtestSumVariable,
	}
}

func managerRelease() release {
	return release{
		name: controllerManager + "-" + releaseVersion, programs: []string{controllerManager},
		site: "https://dl.k8s.io/release",
		path: path.Join(releaseVersion, "bin", build.HostPlatform.String(), controllerManager),
		hash: crypto.SHA256, sumSuffix: ".sha256", pinnedSum: managerSums[platform], sumVariable: managerSumVariable,
	}
}

// downloadError is a download's failure, after which the programs can still be built.
type downloadError struct{ error }

// mirror returns the address of the user's mirror, or nil if there is none. It fails if nothing can be downloaded.
func mirror() (*url.URL, error) {
	value := os.Getenv(mirrorVariable)
	switch value {
	case "":
		return nil, nil
	case "off":
		return nil, errors.New(mirrorVariable + " is off")
	}

	// The message leaves out the value, since a password that is not escaped can end up in any part of a URL.
	address, err := url.Parse(value)
	isWeb := err == nil && slices.Contains([]string{"http", "https"}, address.Scheme) && address.Host != ""
	if !isWeb || strings.Contains(address.Path+address.RawQuery+address.Fragment, "@") {
		return nil, errors.New(mirrorVariable + " must be off, or an http or https URL with any password percent-encoded")
	}
	return address, nil
}

// locate returns the address of the release's file, and apart from it any credentials.
func (r release) locate() (address string, user *url.Userinfo) {
	root, _ := mirror() // With an error, no release is chosen that is not cached.
	if root == nil {
		return r.site + "/" + r.path, nil
	}
	user, root.User = root.User, nil
	return root.JoinPath(r.path).String(), user
}

func (r release) describe() string {
	address, _ := r.locate()
	return strings.Join(r.programs, " and ") + " from " + redact.URLs(address)
}

// knownSum returns the checksum that the file must have, or "" if only the official site knows it.
func (r release) knownSum() string {
	return cmp.Or(strings.ToLower(strings.TrimSpace(os.Getenv(r.sumVariable))), r.pinnedSum)
}

// folder is named after the checksum, so what the user's own admits is run only where that one is given. A folder with
// the bare name is an earlier release's, which took any mirror's word, and is never used.
func (r release) folder() string { return r.name + "-" + digest.Of(r.knownSum())[:12] }

func (r release) dir() string        { return workdir.UserCache("tools", r.folder(), platform) }
func (r release) provides() []string { return r.programs }
func (r release) isCached() bool     { return r.checkPrograms(r.dir()) == nil }

// checkPrograms fails unless a folder has all of the release's programs.
func (r release) checkPrograms(dir string) error {
	for _, name := range r.programs {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return errors.Errorf("it holds no %s", name)
		}
	}
	return nil
}

func (r release) install(ctx context.Context, log io.Writer) (map[string]string, error) {
	if !r.isCached() {
		if err := r.fetch(ctx, log); ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			fix := fmt.Sprintf("check the network (HTTPS_PROXY is honoured), or set %s to a mirror that has it; "+
				"a file that you have built yourself also needs its checksum in %s", mirrorVariable, r.sumVariable)
			return nil, downloadError{errors.Errorf("%s: %v; %s", r.describe(), err, fix)}
		}
	}

	paths := map[string]string{}
	for _, name := range r.programs {
		paths[name] = filepath.Join(r.dir(), name)
	}
	return paths, nil
}
