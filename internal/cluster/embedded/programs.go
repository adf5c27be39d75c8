package embedded

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
)

// The programs, in the order in which they start.
const etcd, apiServer, controllerManager = "etcd", "kube-apiserver", "kube-controller-manager"

var programNames = []string{etcd, apiServer, controllerManager}

const (
	assetsVariable = "KUBEBUILDER_ASSETS"
	// controllersVariable is a switch for tests, which builds the controllers on any system, as a Mac does.
	controllersVariable = "TILT_PREPARE_TEST_CONTROLLERS"
)

// source is a folder among the user cache's tools that holds some of the programs: a build or a release.
type source interface {
	folder() string
	provides() []string
	isCached() bool
	// install returns the programs' paths by name, after putting them into the cache if they are not there.
	install(ctx context.Context, log io.Writer) (map[string]string, error)
}

// installedPrograms returns the paths of the user's own programs by name: those of $KUBEBUILDER_ASSETS or the PATH if
// it has all, and otherwise the ones that the former has. A cluster that has run without them keeps to that, since
// newer ones would leave it with data that ours cannot read.
func installedPrograms(current state) map[string]string {
	if current.Kubernetes != "" {
		return nil
	}

	find := func(dir string) map[string]string {
		found := map[string]string{}
		for _, name := range programNames {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				found[name], _ = filepath.Abs(path) // It fails only with no working directory.
			}
		}
		return found
	}

	var assets map[string]string
	if dir := os.Getenv(assetsVariable); dir != "" {
		assets = find(dir)
	}
	if onPath := find(""); len(onPath) == len(programNames) && len(assets) < len(programNames) {
		return onPath
	}
	return assets
}

// chooseSources returns the sources of the programs that are not installed. Of two that have one, the first counts.
func chooseSources(installed map[string]string, useFullBuild bool) (chosen []source) {
	candidates := []source{envtestRelease(), managerRelease()}
	if runtime.GOOS != "linux" {
		candidates[1] = controllersBuild()
	}
	if useFullBuild {
		candidates = []source{fullBuild()}
	}
	if os.Getenv(controllersVariable) != "" {
		candidates = slices.Insert(candidates, 0, source(controllersBuild()))
	}

	found := slices.Collect(maps.Keys(installed))
	for _, each := range candidates {
		if slices.ContainsFunc(each.provides(), func(name string) bool { return !slices.Contains(found, name) }) {
			chosen, found = append(chosen, each), append(found, each.provides()...)
		}
	}
	return chosen
}

// planSources returns the sources that a start tries first. If it is the full build in place of a download, why says so.
func planSources(installed map[string]string) (sources []source, why error) {
	sources = chooseSources(installed, fullBuild().isCached())
	needsDownload := slices.ContainsFunc(sources, func(each source) bool {
		_, isRelease := each.(release)
		return isRelease && !each.isCached()
	})
	if _, err := mirror(); err != nil && needsDownload {
		return chooseSources(installed, true), err
	}
	return sources, nil
}

// Pending says, for people, what the next start will download and from where, and what it will compile. It does neither.
func (c *Cluster) Pending() (downloads, builds []string) {
	if c.Running() {
		return nil, nil
	}

	current, _ := readState(c.Dir)
	sources, _ := planSources(installedPrograms(current))
	for _, each := range slices.DeleteFunc(sources, source.isCached) {
		switch each := each.(type) {
		case release:
			downloads = append(downloads, each.describe())
		case sourceBuild:
			builds = append(builds, each.title)
		}
	}
	return downloads, builds
}

// Programs says, for people, where the cluster's programs come from.
func (c *Cluster) Programs() string {
	current, _ := readState(c.Dir)
	installed := installedPrograms(current)
	programs := "Kubernetes " + ownMinors.Kubernetes
	if path := installed[apiServer]; path != "" {
		programs = "the programs beside " + path
	}

	downloads, builds := c.Pending()
	if len(downloads) > 0 {
		programs += ", after downloading " + strings.Join(downloads, ", and ")
	}
	if len(builds) > 0 {
		programs += ", after some minutes of building " + strings.Join(builds, ", and ")
	}
	return programs
}

// findPrograms returns the programs' paths by name, and notes in the state where they are from.
func (c *Cluster) findPrograms(ctx context.Context, current *state) (programs map[string]string, err error) {
	installed := installedPrograms(*current)
	if current.Data == (minors{}) {
		current.Data = c.loggedMinors()
	}
	current.Data, err = checkVersions(ctx, installed, current.Data)
	if err != nil {
		return nil, err
	}

	sources, why := planSources(installed)
	if why == nil {
		programs, err = c.installAll(ctx, sources)
		if errors.As(err, new(downloadError)) && ctx.Err() == nil {
			why = err
		}
	}
	if why != nil {
		fmt.Fprintf(c.Log, "Kubernetes is built and not downloaded: %v.\n", why)
		sources = chooseSources(installed, true)
		programs, err = c.installAll(ctx, sources)
	}
	if err != nil {
		return nil, err
	}

	current.Tools = nil
	for _, each := range sources {
		current.Tools = append(current.Tools, each.folder())
		workdir.MarkUsed(workdir.UserCache("tools", each.folder()))
	}
	if len(installed) == 0 {
		current.Kubernetes = kubernetesVersion
	}
	maps.Copy(programs, installed)
	return programs, nil
}

// installAll installs sources at the same time, and returns their programs' paths by name.
func (c *Cluster) installAll(ctx context.Context, sources []source) (map[string]string, error) {
	group, ctx := errgroup.WithContext(ctx)
	log, paths := &sharedLog{to: c.Log}, make([]map[string]string, len(sources))
	for i, each := range sources {
		group.Go(func() (err error) {
			paths[i], err = each.install(ctx, log)
			return err
		})
	}
	err := group.Wait()

	programs := map[string]string{}
	for _, each := range slices.Backward(paths) {
		maps.Copy(programs, each)
	}
	return programs, err
}

// sharedLog lets several goroutines write to a log.
type sharedLog struct {
	mu sync.Mutex
	to io.Writer
}

func (l *sharedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.to.Write(line)
}
