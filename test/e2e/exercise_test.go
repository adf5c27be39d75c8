//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// exerciseReport is what `exercise --output json` prints, spelt out as a script would.
type exerciseReport struct {
	Findings []struct {
		Step    string   `json:"step"`
		Message string   `json:"message"`
		Log     []string `json:"log"`
		Repeat  string   `json:"repeat"`
	} `json:"findings"`
}

// startFolder starts a loop in a clone of the example of an infrastructure provider.
func startFolder(t *testing.T, flags ...string) *harness.Project {
	p := harness.NewInfrastructureClone(t)
	p.Detach(append(flags, fmt.Sprint("--timeout=", 6*fixture.Patience()))...)
	return p
}

// plant takes the last mistakes out of a running provider, and puts others in: each is a file, a text in it, and what
// replaces that.
func plant(p *harness.Project, edits ...[3]string) {
	p.T.Helper()
	p.Run("git", "checkout", ".")
	for _, edit := range edits {
		p.Replace(edit[0], edit[1], edit[2])
	}
	p.Settles("ready")
}

// A conversion that loses a field is tested by the guide for a new API version.
func TestExerciseFindsWhatLeaksAndDuplicatesMachines(t *testing.T) {
	const (
		findVM       = "folderMachine *infrav1.FolderMachine) error {\n	vm, err := r.Cloud.Find(cloud.VM, tagOf(folderMachine))\n	if err != nil {\n		return err\n	}\n\n"
		findStoredVM = "folderMachine *infrav1.FolderMachine) (err error) {\n	var vm *cloud.Resource\n" +
			"	if id := folderMachine.Spec.ProviderID; id != \"\" {\n		vm = &cloud.Resource{ID: id[len(\"folder://\"):]}\n	}\n"
	)
	lateFinalizer := [][3]string{
		{machineController, "if isAdded, err := finalizers.EnsureFinalizer(ctx, r.Client, folderMachine, infrav1.MachineFinalizer); err != nil || isAdded {",
			"if _ = finalizers.EnsureFinalizer; false {"},
		{machineController, "	folderMachine.Status.InstanceID =", "	controllerutil.AddFinalizer(folderMachine, infrav1.MachineFinalizer)\n	folderMachine.Status.InstanceID ="},
	}
	onlyStoredID := [][3]string{{machineController, findVM, findStoredVM}}
	slowCloud := [][3]string{
		{machineController, `	"fmt"`, `	"fmt"` + "\n" + `	"time"`},
		{machineController, "	return vm, nil", "	time.Sleep(8 * time.Second)\n	return vm, nil"},
	}

	p := startFolder(t)
	for _, mistake := range []struct {
		name, flavor, step string
		edits              [][3]string
		want               []string
	}{
		{
			"It does not watch Machines", "default", "create",
			[][3]string{{machineController, "Watches(&clusterv1.Machine{}", "// "}},
			[]string{"but only once it was annotated"},
		},
		{"It stores the finalizer late", "bare", "abort", lateFinalizer, []string{"the outside resource vm-", "is left", "Created the VM"}},
		{"The same with a slow cloud", "bare", "abort", slices.Concat(lateFinalizer, slowCloud), []string{"the outside resource vm-", "is left"}},
		{
			"It ignores the pause", "bare", "move",
			[][3]string{{machineController, "err != nil || isPaused || hasChanged {", "err != nil || (isPaused && false) || hasChanged {"}},
			[]string{"folder has updated FolderMachine", "the outside resource vm-", "has gone"},
		},
		{
			"It knows a network only by its status", "bare", "move",
			[][3]string{{"internal/controller/cluster.go", "	if network == nil {", `	if folderCluster.Status.NetworkID == "" {`}},
			[]string{"the outside resource net-", "has appeared"},
		},
		{"It knows a VM only by its stored ID", "bare", "retry", onlyStoredID, []string{"there are 3 outside resources, and without faults there were 2"}},
		{"The same with a slow cloud", "bare", "retry", slices.Concat(onlyStoredID, slowCloud), []string{"outside resources, and without faults there were 2"}},
	} {
		t.Log(mistake.name)
		plant(p, mistake.edits...)
		output := p.Exits(1, "tilt-prepare", "exercise", mistake.flavor, "--steps", mistake.step, "--timeout=20s", "--output=json")

		var report exerciseReport
		fixture.Check(t, json.Unmarshal([]byte(output), &report))
		fixture.Contains(t, fmt.Sprint(report.Findings), mistake.want...)
		fixture.Equal(t, report.Findings[0].Step, mistake.step)
		fixture.Equal(t, report.Findings[0].Repeat, "tilt-prepare exercise "+mistake.flavor+" --timeout 20s --steps "+mistake.step)
	}
}

func TestExerciseCanBeInterruptedAndKilledInEachStep(t *testing.T) {
	p := startFolder(t)
	p.Run("tilt-prepare", "template", "apply", "bare", "--cluster-name=mine", "--wait=provisioned")
	p.Await("foldermachine mine-0", `{.status.conditions[?(@.type=="Ready")].status}`, "True")
	world := func() string {
		return p.Run("ls", "cloud") + "\n" +
			p.Get("clusters,machines,folderclusters,foldermachines,secrets", `{range .items[*]}{.metadata.name} {.metadata.uid} {.metadata.annotations}{"\n"}{end}`) +
			p.Get("validatingwebhookconfigurations", "{.items[*].metadata.name}")
	}
	before := world()
	resources := func() int { return len(strings.Fields(p.Run("ls", "cloud"))) }

	// Each step is cut short at its worst moment. convert stores nothing.
	moments := map[string]func() bool{
		"create": func() bool { return resources() > 2 },
		"move":   func() bool { return p.Get("foldermachines", "{.items[*].metadata.name}") == "mine-0" },
		"retry":  func() bool { return resources() > 2 },
		"abort":  func() bool { return resources() > 2 },
	}
	for _, step := range []string{"create", "nudge", "restart", "move", "delete", "retry", "abort"} {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
			t.Logf("%s: %s", step, signal)
			var output harness.Log
			exercise := p.Exec("tilt-prepare", "exercise", "bare", "--namespace=default", "--steps", step)
			exercise.Stdout, exercise.Stderr = &output, &output
			fixture.Check(t, exercise.Start())
			fixture.Eventually(t, "it is in the step "+step, func() bool {
				return strings.Contains(output.String(), "\n"+step+": ") && (moments[step] == nil || moments[step]())
			})
			fixture.Check(t, exercise.Process.Signal(signal))
			_ = exercise.Wait() // What it leaves counts, and not how it ends.

			if signal == syscall.SIGKILL {
				p.Run("tilt-prepare", "exercise", "--clean-up")
			}
			if now := world(); now != before {
				t.Fatalf("there was:\n%s\nthere is:\n%s\nexercise has printed:\n%s", before, now, output.String())
			}
		}
	}
}

func TestExerciseWaitsForADebugger(t *testing.T) {
	p := startFolder(t, "--debug")
	var exercise *harness.Background
	debugger := harness.BreakAt(t, 30000, p.Path(machineController), "if vm != nil {", func() {
		exercise = p.Start("tilt-prepare", "exercise", "bare", "--steps=delete", "--timeout=15s")
	})
	exercise.Await("folder is paused, so no deadline runs")
	time.Sleep(25 * time.Second)
	debugger.Leave()
	exercise.Await("ended: ")
	fixture.Contains(t, exercise.String(), "No fault was found. 2 of the 8 steps ran.")
}
