package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/deploy"
	"github.com/tilt-prepare/tilt-prepare/internal/host/endpoint"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func (e *examination) checkProviders(failures []*plan.ProviderError) {
	for _, failure := range failures {
		first := len(e.results)
		e.foundError("providers", failure.Err, "correct that, or take the provider out of enable_providers")
		for i := first; i < len(e.results); i++ {
			e.results[i].Finding.Message = failure.Name + ": " + e.results[i].Finding.Message
		}
	}

	var modules []string
	for _, provider := range e.plan.Providers {
		for _, download := range provider.Downloads {
			if provider.Module != nil {
				modules = append(modules, download.URL)
				continue
			}
			e.found(Problem, "providers", fmt.Sprintf("%s is not there yet: it needs %s", provider.Name, download.URL),
				"run `tilt-prepare download`, which fetches it; if that fails, set capi_version")
		}
	}

	if len(e.results) == 0 {
		e.ok("providers", "%d prepared", len(e.plan.Providers)-len(modules))
	}
	for _, module := range slices.Compact(slices.Sorted(slices.Values(modules))) {
		e.ok("providers", "`tilt-prepare up` will download the Go module %s", module)
	}
}

// tellSources says what was found of each provider that is built from a repo. The definitions are in the plan's order.
func (e *examination) tellSources(definitions []catalog.Definition) {
	for i, d := range definitions {
		provider := &e.plan.Providers[i]
		if provider.Build == nil || provider.Module != nil {
			continue
		}
		if CheckProgram(provider) == nil {
			e.ok("main", "%s: %s", d.Name, e.short(provider.Build.Main))
		}

		if provider.Error == "" && provider.Objects > 0 {
			e.ok("manifests", "%s: %s (objects: %d, CRDs: %d)", d.Name, e.manifestsOf(d), provider.Objects, provider.CRDs)
			e.tellCRDs(provider)
			e.checkHealthCheck(provider)
		}
	}
}

// checkHealthCheck warns of a controller that cannot be asked whether it is well.
func (e *examination) checkHealthCheck(provider *plan.Provider) {
	if provider.Controller == nil {
		return
	}
	objects, _ := manifest.ReadNamed(provider.Controller.Name, provider.Files...) // It has just been prepared.
	if container, err := workload.ReadController(objects, provider.Controller); err == nil && !container.HasHealthCheck() {
		e.found(Warning, "health", provider.Name+": its controller has no health check, so it counts as ready even if it hangs",
			"give the container "+container.Name+" a readinessProbe with httpGet")
	}
}

// manifestsOf says where a provider's manifests come from.
func (e *examination) manifestsOf(d catalog.Definition) string {
	switch config, record := d.Config, cache.NewRecorder(nil); {
	case config.ApplyProviderYAML != nil && !*config.ApplyProviderYAML:
		return "its additional resources"
	case config.Helm != nil:
		return "the chart " + e.short(d.Path(config.Helm.Chart, record))
	default:
		return e.short(render.KustomizeFolder(d, record))
	}
}

// short returns a path from the working directory, if it lies within that.
func (e *examination) short(path string) string {
	if !files.IsWithin(path, e.plan.Dir) {
		return path
	}
	return "." + strings.TrimPrefix(path, e.plan.Dir)
}

// tellCRDs says which CRDs a provider may need, and no manifests have.
func (e *examination) tellCRDs(provider *plan.Provider) {
	objects, _ := manifest.ReadFilesWithoutCRDs(provider.Files...) // It has just been prepared.
	groups, leftOut := strings.Join(deploy.ForeignGroups(e.plan, objects), ", "), deploy.LeftOutCRDs(provider)
	for i, path := range leftOut {
		leftOut[i] = e.short(path)
	}

	isSupplied := e.plan.Cluster.Embedded && provider.OnHost()
	if message := provider.Name + ": its manifests have no CRD, and leave out " + strings.Join(leftOut, ", "); isSupplied && len(leftOut) > 0 {
		e.ok("crds", "%s, which will be supplied", message)
	} else if len(leftOut) > 0 {
		e.found(Warning, "crds", message, "list those under additional_resources, unless the cluster has them")
	}

	if message := provider.Name + ": its roles name groups that no enabled provider ships: " + groups; isSupplied && groups != "" {
		e.ok("crds", "%s. Those that it asks for will be supplied, if its Go packages have them", message)
	} else if groups != "" {
		e.ok("crds", "%s. The cluster must have those that it watches", message)
	}
}

func (e *examination) checkWarnings(report PreflightReport) {
	warn := func(check string, warnings []*finding.Finding) {
		for _, warning := range warnings {
			e.results = append(e.results, Result{check, Warning, *warning})
		}
	}
	warn("settings", report.Warnings)
	warn("host", report.OnHost)
	warn("variables", report.Unset)

	if len(report.Unset) == 0 {
		e.ok("variables", "each has a value or a default")
	}
}

func (e *examination) checkPorts(ctx context.Context) {
	before := len(e.results)
	for _, clash := range endpoint.Clashes(e.plan) {
		e.results = append(e.results, Result{"ports", Problem, *clash})
	}
	for _, provider := range e.plan.Providers {
		for _, port := range []int{provider.Debug.Port, provider.Debug.MetricsPort, provider.Debug.ProfilerPort} {
			if port == 0 || !loop.IsPortTaken("tcp", "127.0.0.1", port) {
				continue
			}
			holder := loop.FindPortHolder(ctx, "", port)
			if holder.Program == "tilt" || loop.Of(workdir.Dir(e.plan.Dir)).RunsController(provider.Name) {
				e.ok("ports", "%d is in use by the running %s", port, provider.Name)
				continue
			}
			e.found(Problem, "ports", fmt.Sprintf("port %d of %s is taken by %s", port, provider.Name, holder),
				fmt.Sprintf("stop that, or change the port under debug.%s", provider.Name))
		}
	}
	e.checkInMemoryPort(ctx)
	if len(e.results) == before {
		e.ok("ports", "no debug port is taken")
	}
}

// The in-memory backend comes with this CRD, and listens on this port whatever its flags say.
const (
	inMemoryCRD  = "devclusters.infrastructure.cluster.x-k8s.io"
	inMemoryPort = 19000
)

func (e *examination) checkInMemoryPort(ctx context.Context) {
	for _, provider := range e.plan.Providers {
		names, _ := manifest.CRDNames(provider.Files...) // Applying reports manifests that cannot be read.
		if provider.OnHost() && slices.Contains(names, inMemoryCRD) && loop.IsPortTaken("tcp", "127.0.0.1", inMemoryPort) &&
			!loop.Of(workdir.Dir(e.plan.Dir)).RunsController(provider.Name) {
			holder := loop.FindPortHolder(ctx, "", inMemoryPort)
			e.found(Problem, "ports", fmt.Sprintf("port %d of %s's in-memory backend is taken by %s", inMemoryPort, provider.Name, holder),
				"stop that, or the other loop that runs one; a machine can run only one")
		}
	}
}
