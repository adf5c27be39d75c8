package exercise

import (
	"context"
	stderrors "errors"
	"fmt"
	"slices"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect"
	"github.com/tilt-prepare/tilt-prepare/internal/inspect/check"
	"github.com/tilt-prepare/tilt-prepare/internal/kube"
	"github.com/tilt-prepare/tilt-prepare/internal/session"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// Options say what is exercised, and how.
type Options struct {
	// Template is a flavor, or with IsFile a file of any objects. Inputs are values for its variables.
	Template plan.Template
	IsFile   bool
	Inputs   map[string]string
	// Inventory prints the resources outside the cluster, one a line. Its Args are nil if there is none.
	Inventory command.Command
	// Steps are the names of those to run, or nil for all. create and delete always run.
	Steps []string
	// Timeout is how long nothing may change before a step is stuck.
	Timeout time.Duration
	// Command is the command line of this run without --steps, for findings to quote.
	Command []string
}

// step is one thing that is done to the objects.
type step struct {
	name string
	// run returns a few words on what it has covered.
	run func(*run, context.Context) (summary string, _ error)
	// needs each return a reason to skip the step, or "".
	needs []func(*run) string
}

// steps are in the order in which they run. Those up to delete share the first life.
var steps = []step{
	{"create", (*run).create, nil},
	{"nudge", (*run).nudgeStep, nil},
	{"restart", (*run).restart, needs((*run).needsController)},
	{"convert", (*run).convert, needs((*run).needsVersions)},
	{"move", (*run).move, needs((*run).needsCluster, (*run).needsInventory, (*run).needsGate)},
	{"delete", (*run).delete, nil},
	{"retry", (*run).retry, needs((*run).needsInventory, (*run).needsGate, (*run).needsCleanEnd)},
	{"abort", (*run).abort, needs((*run).needsInventory, (*run).needsGate, (*run).needsCleanEnd, (*run).needsGrowth)},
}

func needs(each ...func(*run) string) []func(*run) string { return each }

// StepNames returns the names of all steps, in their order.
func StepNames() (names []string) {
	for _, each := range steps {
		names = append(names, each.name)
	}
	return names
}

// run is one call of exercise.
type run struct {
	Options
	session   *session.Session
	client    *kube.Client
	providers providers
	// kinds are those that the cluster serves, and that a life's objects may have.
	kinds   []metav1.APIResource
	journal *journal
	clock   *clock
	// gate is nil if the API server cannot call this machine, and noGate then says why.
	gate   *gate
	noGate string

	// life is the one that the steps work on, and reference is what the first one came to.
	life      *life
	reference reference
	// isUnclean is set once a life has left something behind.
	isUnclean bool
	// volatile has the kinds and paths of the fields that change with each reconcile.
	volatile map[string]bool
	// backoffs is nil except during retry.
	backoffs *backoffs

	report *Report
	// step is the name of the one that runs, and did says what it has done so far, for its findings.
	step, did string
}

// Run runs the steps. After an error or an interrupt it still cleans up, and returns what it has found until then.
func Run(ctx context.Context, s *session.Session, options Options) (*Report, error) {
	r, err := open(ctx, s, options)
	if err != nil {
		return nil, err
	}
	defer r.journal.close()
	return r.exercise(ctx)
}

func (r *run) exercise(ctx context.Context) (*Report, error) {
	if len(r.providers.names) == 0 {
		return nil, errors.New("no enabled provider is in your own folders, so there is nothing to test; run this in a provider's repo")
	}
	if err := r.cleanUp(ctx); err != nil {
		return nil, err
	}

	err := r.clock.run(ctx, r.runSteps)
	if ctx.Err() != nil {
		fmt.Fprintln(r.session.Log, "Cleaning up. A second Ctrl-C leaves that to `tilt-prepare exercise --clean-up`, or to the next run.")
	}
	return r.report, stderrors.Join(err, r.finish(context.WithoutCancel(ctx)))
}

// CleanUp deletes what earlier runs have left, and fails if something stays.
func CleanUp(ctx context.Context, s *session.Session, timeout time.Duration) error {
	r, err := open(ctx, s, Options{Timeout: timeout})
	if err != nil {
		return err
	}
	defer r.journal.close()
	if err := r.cleanUp(ctx); err != nil {
		return err
	}
	if len(r.journal.Lives) > 0 {
		return errors.New("some objects stay; fix what holds them, and run this again")
	}
	fmt.Fprintln(s.Log, "No object of `exercise` is left.")
	return nil
}

// open waits for the loop to be ready and for any other run to end, and returns a run.
func open(ctx context.Context, s *session.Session, options Options) (*run, error) {
	if err := awaitLoop(ctx, s); err != nil {
		return nil, err
	}
	client, err := s.Connect()
	if err != nil {
		return nil, err
	}
	return newRun(ctx, s, client, options)
}

func newRun(ctx context.Context, s *session.Session, client *kube.Client, options Options) (*run, error) {
	r := &run{Options: options, session: s, client: client, report: newReport(), volatile: map[string]bool{}}
	r.clock = &clock{state: loopState(s), log: s.Log, patience: max(options.Timeout, s.Plan.Cluster.ApplyTimeout)}

	var err error
	r.providers, err = readProviders(s.Plan)
	if err != nil {
		return nil, err
	}
	r.journal, err = openJournal(ctx, client)
	return r, err
}

func (r *run) runSteps(ctx context.Context) error {
	if err := r.chooseNamespace(); err != nil {
		return err
	}
	if err := r.draftLife(ctx); err != nil {
		return err
	}
	r.announce()
	panics, stop := inspect.FollowPanics(r.session)
	defer stop()

	for _, each := range steps {
		if !r.isSelected(each.name) {
			continue
		}
		if reason := r.whySkipped(each); reason != "" {
			r.report.Steps = append(r.report.Steps, StepResult{Name: each.name, Result: Skipped, Detail: reason})
			continue
		}
		if err := r.runStep(ctx, each, panics); err != nil {
			return errors.Wrapf(err, "the step %s", each.name)
		}
	}
	return nil
}

func (r *run) runStep(ctx context.Context, each step, panics func(context.Context) []check.Finding) error {
	began, earlier := time.Now(), len(r.report.Findings)
	r.step = each.name
	r.clock.waitFor("")
	summary, err := each.run(r, ctx)
	if err != nil {
		return err
	}

	r.addChecked(panics(ctx))
	result := StepResult{Name: each.name, Result: Passed, Detail: summary, Seconds: time.Since(began).Round(time.Second).Seconds()}
	if len(r.report.Findings) > earlier {
		result.Result = Failed
	}
	r.report.Steps = append(r.report.Steps, result)
	return nil
}

func (r *run) isSelected(name string) bool {
	return r.Steps == nil || name == "create" || name == "delete" || slices.Contains(r.Steps, name)
}

func (r *run) whySkipped(each step) string {
	for _, need := range each.needs {
		if reason := need(r); reason != "" {
			return reason
		}
	}
	return ""
}

// announce says how many lives will be created, since each may cost money.
func (r *run) announce() {
	lives := 1
	for name, more := range map[string]int{"retry": 1, "abort": maxAborts} {
		if r.isSelected(name) && r.needsInventory() == "" {
			lives += more
		}
	}
	count := "once"
	if lives > 1 {
		count = fmt.Sprintf("up to %d times, one after another,", lives)
	}
	fmt.Fprintf(r.session.Log, "This creates and deletes the objects of %s %s in the namespace %s.\nA step is stuck once nothing has changed for %s (--timeout).\n",
		r.Template.Name, count, r.life.rendered.Namespace(), r.Timeout)
}

func (r *run) needsCluster() string {
	if len(r.life.clusters()) == 0 {
		return "there is no Cluster among the objects"
	}
	return ""
}

func (r *run) needsInventory() string {
	for _, name := range r.life.involved(r.providers) {
		if r.Inventory.Args == nil && r.session.Plan.Provider(name).Type == provider.Infrastructure {
			return "without --inventory, a leak of " + name + " would go unseen"
		}
	}
	return ""
}

func (r *run) needsGate() string { return r.noGate }

func (r *run) needsCleanEnd() string {
	if r.isUnclean {
		return "an earlier step has left something behind"
	}
	return ""
}
