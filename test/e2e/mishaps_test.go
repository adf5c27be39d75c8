//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/test/internal/harness"
)

// The files of the example that the mishaps edit.
const (
	exampleManifests = "examples/ipam-example/config/default"
	exampleWebhook   = exampleManifests + "/webhook.yaml"
)

// mishap is something that happens to a running loop. It returns what undoes it, or nil if the loop must cope alone.
type mishap struct {
	name string
	play func() (undo func())
}

// mishapGame plays mishaps on the loop of the IPAM example.
type mishapGame struct {
	*harness.Project
	random *rand.Rand
	flags  []string
	// pools counts the objects that have been made, and so the times that `status` has said ready.
	pools int
}

// Each game plays every mishap once, in the order of its seed, and some on top of the one before. MISHAP_SEEDS lists the
// seeds. An odd one runs the controller under Delve.
func TestReadyIsTrueAfterAnyMishap(t *testing.T) {
	for seed := range strings.FieldsSeq(cmp.Or(os.Getenv("MISHAP_SEEDS"), "1")) {
		t.Run("seed "+seed, func(t *testing.T) {
			number, err := strconv.ParseUint(seed, 10, 64)
			fixture.Check(t, err)
			g := &mishapGame{
				Project: harness.New(t, `-- tilt-settings.yaml --
{management_cluster: embedded, provider_repos: [examples/ipam-example], enable_providers: [ipam-example], enable_core_provider: false}
-- .gitignore --
.tiltbuild`).WithExamples().WithOwnCluster(),
				random: rand.New(rand.NewPCG(number, 1)), flags: []string{fmt.Sprint("--debug=", number%2 == 1)},
			}
			g.makeBranches()
			g.Detach(g.flags...)
			g.play()
		})
	}
}

func (g *mishapGame) play() {
	mishaps := slices.Concat(g.deletions(), g.signals(), g.saves())
	g.random.Shuffle(len(mishaps), func(i, j int) { mishaps[i], mishaps[j] = mishaps[j], mishaps[i] })

	var undos []func()
	for i, each := range mishaps {
		g.T.Log(time.Now().Format(time.TimeOnly), each.name)
		if undo := each.play(); undo != nil {
			undos = append(undos, undo)
		}
		g.checkStatus()

		if g.random.IntN(4) > 0 || i == len(mishaps)-1 {
			for _, undo := range slices.Backward(undos) {
				undo()
			}
			undos = nil
			g.recover()
		}
	}
}

// checkStatus checks the property: a wait returns in time, and if it says ready, the saved code serves a new object.
func (g *mishapGame) checkStatus() harness.Report {
	const timeout = 8 * time.Second
	began := time.Now()
	report := g.Status("--wait", fmt.Sprint("--timeout=", timeout))
	if took := time.Since(began); took > timeout+time.Minute {
		g.T.Fatalf("status took %s, with a timeout of %s", took, timeout)
	}
	g.T.Logf("    %s: %.150q", report.State, fmt.Sprint(report.Message, report.Providers))
	if report.State != "ready" {
		return report
	}

	// The gateway is as many addresses into the network as the code on disk has calls of Next.
	g.pools++
	steps := strings.Count(fixture.Read(g.T, g.Path(harness.NetworkFile)), ".Next()")
	g.AwaitGateway(fmt.Sprint("pool-", g.pools), fmt.Sprintf("10.%d.0.0/24", g.pools), fmt.Sprintf("10.%d.0.%d", g.pools, steps))
	fixture.Fails(g.T, g.Apply(harness.Pool("bad", "cidr: nonsense")), "is not a network")
	return report
}

var clickAdvice = regexp.MustCompile(`a click on (\S+) starts it again`)

// recover does what the messages advise, until the loop is ready.
func (g *mishapGame) recover() {
	fixture.Eventually(g.T, "the loop is ready again", func() bool {
		report := g.checkStatus()
		if report.State == "stopped" {
			g.Detach(g.flags...)
		} else if advice := clickAdvice.FindStringSubmatch(fmt.Sprint(report)); advice != nil {
			g.Attach().Run("trigger", advice[1])
			fixture.Eventually(g.T, "Tilt has taken the click", func() bool { return !strings.Contains(fmt.Sprint(g.Status()), advice[0]) })
		}
		return report.State == "ready"
	})
}

func (g *mishapGame) deletions() (mishaps []mishap) {
	for _, what := range []string{
		"--kustomize=" + exampleManifests, "crd addresspools.ipam.example.com", "crd providers.clusterctl.cluster.x-k8s.io",
		"serviceaccount ipam-example --namespace=ipam-example-system", "clusterrolebinding ipam-example",
		"validatingwebhookconfiguration ipam-example", "namespace tilt-prepare",
	} {
		mishaps = append(mishaps, mishap{"delete " + what, func() func() {
			// This fails for cert-manager's kinds, and if an earlier mishap has stopped the cluster.
			args := append([]string{"kubectl", "delete", "--wait=false", "--request-timeout=2s"}, strings.Fields(what)...)
			output, _ := g.Try(args...)
			g.T.Logf("    %.100q", output)
			return nil
		}})
	}
	return mishaps
}

func (g *mishapGame) signals() (mishaps []mishap) {
	for _, pattern := range []string{
		`^\S*tilt-prepare up `, `^\S*tilt up `, ` watch$`, ` run ipam-example$`, `^\S*/dlv `, `^\S*/manager `,
		`^\S*/etcd `, `^\S*/kube-apiserver `, `^\S*/kube-controller-manager `,
	} {
		kill := func() func() {
			if victim := g.findProcess(pattern); victim != nil {
				_ = victim.Kill() // It may be ending from an earlier mishap.
				fixture.Eventually(g.T, "it has ended", func() bool {
					line, _ := victim.Cmdline() // One that has ended has none.
					return line == ""
				})
			}
			return nil
		}
		suspend := func() func() {
			victim := g.findProcess(pattern)
			if victim == nil {
				return nil
			}
			_ = victim.Suspend()                  // It may be ending from an earlier mishap.
			return func() { _ = victim.Resume() } // It may have been ended since.
		}
		mishaps = append(mishaps, mishap{"kill " + pattern, kill}, mishap{"suspend " + pattern, suspend})
	}
	return mishaps
}

// findProcess returns the project's process whose command line matches a pattern, or nil.
func (g *mishapGame) findProcess(pattern string) *process.Process {
	for _, each := range processesOf(g.Project) {
		if line, err := each.Cmdline(); err == nil && regexp.MustCompile(pattern).MatchString(line) {
			return each
		}
	}
	g.T.Log("    there is no such process")
	return nil
}

func (g *mishapGame) saves() (mishaps []mishap) {
	for _, edit := range [][3]string{
		{harness.NetworkFile, "Masked", "Misspelt"},
		{harness.NetworkFile, "func Gateway", `func init() { panic("at the start") }; func Gateway`},
		{harness.NetworkFile, ".Addr()", ".Addr().Next().Next()"},
		{exampleWebhook, "kind: Service", "kind: [Service"},
		{exampleWebhook, "v1alpha1-addresspool", "v1-addresspool"},
		{"tilt-settings.yaml", "embedded", "nowhere"},
	} {
		mishaps = append(mishaps, mishap{"save " + edit[2], func() func() {
			good := fixture.Read(g.T, g.Path(edit[0]))
			g.Replace(edit[0], edit[1], edit[2])
			return func() { g.Write(edit[0], good) }
		}})
	}

	switchBranch := mishap{"switch the branch", func() func() {
		g.Run("git", "switch", "--force", "-")
		return nil
	}}
	return append(mishaps, switchBranch, switchBranch)
}

// makeBranches commits the project, and then on a second branch other code, another argument and another object.
func (g *mishapGame) makeBranches() {
	const commit = "git add . && git -c user.name=a -c user.email=a@example.com commit -qm a"
	g.Run("sh", "-c", "git init -q && "+commit+" && git switch -qc other")
	g.Replace(harness.NetworkFile, ".Next()", ".Next().Next()")
	g.Replace(exampleManifests+"/manager.yaml", "--leader-elect", "--leader-elect=true")
	g.Write(exampleWebhook, fixture.Read(g.T, g.Path(exampleWebhook))+"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: more}}\n")
	g.Run("sh", "-c", commit)
}
