package prepare

import (
	"context"
	stderrors "errors"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/render"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/template/discover"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// maxParallel bounds memory on a machine with many cores.
const maxParallel = 4

// Options say what to prepare.
type Options struct {
	// Dir is the working directory, or "" for this process's.
	Dir string
	// SettingsFile is relative to Dir, or "" for the one that is found there.
	SettingsFile string
	// Settings, if it is set, is used instead of any file. Its relative paths start at its Dir, or else at this Dir.
	Settings *settings.Settings
	// LookupEnv, if it is set, stands in for the process's environment.
	LookupEnv func(name string) (string, bool)
	// Choices, if they are set, change the settings that are read. They come from the command line and from `up`.
	Choices interface{ ApplyTo(*settings.Settings) }
	// NoCache does all the work again.
	NoCache bool
	// ForCommand keeps a save from waiting for the network. Unpinned remotes are not fetched again, and work that failed
	// is not tried again until its inputs change. Only the failures of the provider or addon named Subject are.
	ForCommand bool
	Subject    string
	// KeepOutputs takes what the variables' commands last printed, as ForCommand does, instead of running them again.
	KeepOutputs bool
}

// Project is a working directory with its settings and providers.
type Project struct {
	Dir      workdir.Dir
	Settings *settings.Settings
	Catalog  *catalog.Catalog

	options Options
	record  *cache.Recorder
	// environment records the caller's variables. It is set only if the caller gave settings or variables in code.
	environment *recordedEnvironment
	// hasExtension is set if an enabled provider is a runtime extension.
	hasExtension bool
}

// Open reads the settings and the provider files. Even with an error, the project knows what to watch for a fix.
func Open(options Options) (*Project, error) {
	project, err := OpenSettings(options)
	if project.Settings == nil {
		return project, err
	}
	var catalogErr error
	project.Catalog, catalogErr = catalog.Load(string(project.Dir), project.Settings, project.record)
	return project, stderrors.Join(err, catalogErr)
}

// OpenSettings is Open for commands that need no provider: it reads the settings alone.
func OpenSettings(options Options) (*Project, error) {
	dir, err := filepath.Abs(options.Dir)
	options.Dir = userfile.RealPath(dir)
	p := &Project{Dir: workdir.Dir(options.Dir), options: options, record: cache.NewRecorder(nil)}
	if err == nil {
		p.Settings, err = p.loadSettings()
	}

	if p.Settings != nil {
		for _, path := range render.VariableFiles(p.Settings) {
			p.record.Watch(path)
		}
	}
	if p.Settings != nil && p.environment == nil {
		if leavesCoreOpen(p.Settings) && IsPlainOperator(p.Settings.Dir) {
			p.Settings.EnableCoreProvider = new(false)
		}
		if options.Choices != nil {
			options.Choices.ApplyTo(p.Settings)
		}
	}
	return p, err
}

func (p *Project) loadSettings() (*settings.Settings, error) {
	options := p.options
	var loader settings.Loader
	if options.Settings != nil || options.LookupEnv != nil {
		p.environment = &recordedEnvironment{source: options.LookupEnv, answers: map[string]*string{}}
		loader.LookupEnv = p.environment.lookup
	}

	switch {
	case options.Settings != nil && options.SettingsFile != "":
		return nil, errors.New("both settings and a settings file are given; pass one of them")
	case options.Settings != nil:
		given := *options.Settings
		given.Dir = userfile.ResolvePath(options.Dir, given.Dir)
		return loader.Complete(&given)
	case options.SettingsFile == "":
		p.watchCandidates(options.Dir, settings.FileBase)
		p.watchCandidates(options.Dir, settings.DefaultsFileBase)
		return loader.LoadDir(options.Dir)
	}

	path := userfile.ResolvePath(options.Dir, options.SettingsFile)
	p.record.Watch(path)
	if userfile.RealPath(path) == p.Dir.Snapshot() {
		return loadSnapshot(p.Dir.Snapshot())
	}
	p.watchCandidates(filepath.Dir(path), settings.DefaultsFileBase)
	return loader.Load(path)
}

func (p *Project) watchCandidates(dir, base string) {
	for _, path := range userfile.Candidates(dir, base) {
		p.record.Watch(path)
	}
}

// Watch returns the settings and provider files that were read or looked for.
func (p *Project) Watch() []string {
	return cache.Paths(p.record.Inputs())
}

// Warnings returns the warnings about the settings and provider files.
func (p *Project) Warnings() []*finding.Finding {
	if p.Catalog == nil {
		return nil
	}
	return slices.Concat(p.Settings.Findings, p.Catalog.Warnings)
}

// Run prepares a working directory. A provider that fails is in the plan with its error.
func Run(ctx context.Context, options Options) (*plan.Plan, error) {
	project, err := Open(options)
	if err != nil {
		return nil, err
	}
	return project.Prepare(ctx)
}

// Prepare renders what is stale, and writes the plan.
func (p *Project) Prepare(ctx context.Context) (*plan.Plan, error) {
	addons, err := findAddons(p.Settings, p.Catalog.Checkout, p.record)
	if err != nil {
		return nil, err
	}
	if err := p.Dir.Create(); err != nil {
		return nil, err
	}

	// The variables' commands run first, since what they print is an input of the manifests.
	commands := render.VariableCommands{Dir: p.Dir, Settings: p.Settings, Reuse: p.options.ForCommand || p.options.KeepOutputs}
	if err := commands.Run(ctx); err != nil {
		return nil, err
	}

	// A command that needs no rendering does not wait for the lock, since its holder may be waiting for a remote.
	lock := p.Dir.LockFile("prepare")
	if p.options.ForCommand && files.IsLocked(lock) {
		if result := p.fromCache(ctx, addons); result != nil {
			return result, nil
		}
	}
	unlock, err := files.Lock(ctx, lock, "another run that prepares this folder")
	if err != nil {
		return nil, err
	}
	defer unlock()

	_, result, err := p.renderWithGates(ctx, p.store(), addons)
	if err != nil {
		return nil, err
	}

	if err := p.writePlan(result); err != nil {
		return nil, err
	}
	cache.Prune(p.Dir, p.enabledWork(addons))
	return result, nil
}

func (p *Project) store() cache.Store {
	return cache.Store{
		Dir: p.Dir, Lookup: p.variable, NoCache: p.options.NoCache, ForCommand: p.options.ForCommand, Subject: p.options.Subject,
	}
}

// writePlan writes the plan, and before it the files that its commands need.
func (p *Project) writePlan(result *plan.Plan) error {
	if p.environment != nil {
		result.SettingsFile = p.Dir.Snapshot()
		if err := p.writeSnapshot(); err != nil {
			return err
		}
	}
	if err := files.Write(inventoryCRD.YAML(p.Dir), manifest.InventoryCRD, files.Public); err != nil {
		return err
	}
	if err := files.WriteJSON(p.extensionFile(), p.hasExtension, files.Public); err != nil {
		return err
	}
	return files.WriteJSON(p.Dir.Plan(), result, files.Private)
}

// fromCache returns the plan if that takes no rendering, and otherwise nil. It writes nothing.
func (p *Project) fromCache(ctx context.Context, addons []plan.Addon) *plan.Plan {
	store := p.store()
	store.ReadOnly = true
	done, result, err := p.renderWithGates(ctx, store, addons)
	isStale := func(flavor cache.Outcome[discover.Found]) bool { return errors.Is(flavor.Err, cache.ErrStale) }
	if err != nil || slices.ContainsFunc(done.flavors, isStale) || errors.Is(result.Err(), cache.ErrStale) {
		return nil
	}
	return result
}

// renderAll renders the providers and the addons, several at a time.
func (p *Project) renderAll(ctx context.Context, store cache.Store, addons []plan.Addon) (outcomes, error) {
	definitions := p.Catalog.Enabled
	done := outcomes{
		providers: make([]cache.Outcome[render.Result], len(definitions)),
		templates: make([]cache.Outcome[discover.Found], len(definitions)),
		addons:    make([]cache.Outcome[render.Set], len(addons)),
	}

	// The limit is one more than there are cores, because a build waits while another loads kustomize's schema.
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0)+1, maxParallel))

	for i, definition := range definitions {
		group.Go(func() error {
			done.providers[i] = render.Provider(ctx, store, p.Settings, definition)
			done.templates[i] = discover.Find(ctx, store, p.Settings, definition)
			if done.providers[i].Err == nil {
				done.providers[i].Err = done.templates[i].Err
			}
			return ctx.Err()
		})
	}

	flavors := discover.Flavors(p.Settings, p.Catalog)
	done.flavors = make([]cache.Outcome[discover.Found], len(flavors))
	for i, flavor := range flavors {
		group.Go(func() error {
			done.flavors[i] = flavor.Prepare(ctx, store, p.Settings)
			return ctx.Err()
		})
	}

	for i, addon := range addons {
		group.Go(func() error {
			done.addons[i] = render.Addon(ctx, store, p.Settings, addon)
			return ctx.Err()
		})
	}
	return done, group.Wait()
}

// inventoryCRD identifies the file that holds the CRD of clusterctl's inventory.
var inventoryCRD = cache.ID{Name: "clusterctl", Kind: "crd"}

// enabledWork lists the work and the files of all that is enabled.
func (p *Project) enabledWork(addons []plan.Addon) []cache.ID {
	ids := []cache.ID{inventoryCRD}
	for _, definition := range p.Catalog.Enabled {
		for _, kind := range []cache.Kind{cache.Provider, cache.Additional, cache.Templates} {
			ids = append(ids, cache.ID{Name: definition.Name, Kind: kind})
		}
	}
	for _, addon := range addons {
		ids = append(ids, render.AddonID(addon))
	}
	for _, flavor := range discover.Flavors(p.Settings, p.Catalog) {
		ids = append(ids, flavor.ID())
	}
	return ids
}
