package cli

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/inspect/logs"
	"github.com/tilt-prepare/tilt-prepare/internal/loop"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// troubled is a project whose one Cluster is not ready.
type troubled struct {
	t   *testing.T
	dir string
	api *fakeapi.Server
}

func newTroubled(t *testing.T) *troubled {
	fixture.OwnState(t)
	p := &troubled{t: t, api: fakeapi.Start(t)}
	p.dir = fixture.Dir(t, fixture.Provider("a"), fixture.Settings("run: host\nallowed_contexts: [fake]\n", "a"),
		"-- a/templates/cluster-template-development.yaml --\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
	p.api.Create(fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2"))
	return p
}

// say makes a text the message of the Cluster's condition, and logs it in each format, with no masking.
func (p *troubled) say(text string) {
	quoted, err := json.Marshal(text)
	fixture.Check(p.t, err)
	p.api.Create(fmt.Sprintf(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: workload, namespace: default},
  status: {conditions: [{type: Available, status: "False", reason: WaitingForMachines, message: %+q}]}}`, text))

	log := logs.Store(loop.Of(workdir.Dir(p.dir)).ControllerLog("a"), &redact.Secrets{}, io.Discard)
	const object = `controller="cluster" controllerKind="Cluster" Cluster="default/workload" namespace="default" name="workload"`
	fmt.Fprintf(log, "E0102 03:04:05.000000 1 controller.go:12] %[1]q err=%[1]q response=%[1]q %s\n", text, object)
	fmt.Fprintf(log, `{"level": "info", "msg": %[1]s, "response": %[1]s, "Cluster": {"name": "workload", "namespace": "default"}}`+"\n", quoted)
	fmt.Fprintln(log, "plain", text)
	fixture.Check(p.t, log.Close())
}

// run returns a command's standard output. Some of the commands fail, since no loop runs.
func (p *troubled) run(call string, env ...string) string {
	cmd := exec.Command("tilt-prepare", strings.Fields(call)...)
	cmd.Dir, cmd.Env = p.dir, slices.Concat(cmd.Environ(), env, []string{"KUBECONFIG=" + p.api.Kubeconfig, "PWD=" + p.dir})
	output, err := cmd.Output()
	if len(output) == 0 {
		p.t.Fatalf("%s has printed nothing: %v", call, err)
	}
	return string(output)
}

// results returns each value that the inspecting commands print, by its command and the path of its keys.
func (p *troubled) results(env ...string) map[string]string {
	values := map[string]string{}
	for _, call := range []string{"prepare", "status", "explain a", "template list", "check", "why", "logs"} {
		decoder := json.NewDecoder(strings.NewReader(p.run(call+" --output json", env...)))
		for i := 0; decoder.More(); i++ {
			var document any
			fixture.Check(p.t, decoder.Decode(&document))
			flatten(values, fmt.Sprint(call, ".", i), document)
		}
	}
	return values
}

func flatten(into map[string]string, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, each := range value {
			flatten(into, path+"."+key, each)
		}
	case []any:
		for i, each := range value {
			flatten(into, fmt.Sprint(path, ".", i), each)
		}
	default:
		into[path] = fmt.Sprint(value)
	}
}

var (
	// changesByItself matches the values that differ from run to run.
	changesByItself = regexp.MustCompile(`\.(at|time|last|cached)$`)
	word            = regexp.MustCompile(`[\w.-]{4,}`)
)

// randomSecret returns a text of eight characters or more, with some that each format escapes.
func randomSecret(random *rand.Rand) string {
	alphabet := []rune(`abcXYZ019"'\<>&%+/=: é€`)
	secret := []rune{'s'}
	for range 6 + random.IntN(30) {
		secret = append(secret, alphabet[random.IntN(len(alphabet))])
	}
	return string(secret) + "t"
}

// Each seed makes secrets of a third of the words that the commands print, keys included, and of some whole values.
func TestMaskingChangesOnlyFreeTextAndLeavesNoSecretThere(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, p := rand.New(rand.NewPCG(seed, 0)), newTroubled(t)
			const marker = "FREE"
			inShell, inCluster := randomSecret(random), randomSecret(random)
			p.say(fmt.Sprintf("%s workload is not ready,%s and%s.", marker, inShell, inCluster))
			p.run("prepare")
			before := p.results()

			secrets := []string{inShell}
			for _, path := range slices.Sorted(maps.Keys(before)) {
				for _, candidate := range append(word.FindAllString(strings.ReplaceAll(path, ".", " ")+" "+before[path], -1), before[path]) {
					if random.IntN(3) == 0 && !strings.Contains(candidate, marker) {
						secrets = append(secrets, candidate)
					}
				}
			}
			var env []string
			for i, secret := range secrets {
				env = append(env, fmt.Sprintf("TOKEN_%d=%s", i, secret))
			}
			p.api.Create("{apiVersion: v1, kind: Secret, metadata: {name: foreign, namespace: other}, data: {value: " +
				base64.StdEncoding.EncodeToString([]byte(inCluster)) + "}}")
			after := p.results(env...)

			fixture.Equal(t, slices.Sorted(maps.Keys(after)), slices.Sorted(maps.Keys(before)))
			freeTexts := 0
			for path, was := range before {
				_, free, isFree := strings.Cut(after[path], marker)
				switch {
				case isFree:
					freeTexts++
					for _, secret := range append(secrets, inCluster, redact.OneLine(inShell), redact.OneLine(inCluster)) {
						if len(secret) >= 8 && strings.Contains(free, secret) {
							t.Errorf("%s has the secret %q: %s", path, secret, free)
						}
					}
				case after[path] != was && !changesByItself.MatchString(path):
					t.Errorf("%s was %q, and is %q", path, was, after[path])
				}
			}
			if freeTexts < 8 {
				t.Errorf("only %d values have the free text", freeTexts)
			}
		})
	}
}

func TestControlCodesStayText(t *testing.T) {
	p := newTroubled(t)
	p.say("a\x1b]0;title\a\x1b[2J\u009b1A\u202eb")
	for _, call := range []string{"logs", "logs --output json", "why", "why --output json", "why --output html"} {
		output := p.run(call)
		fixture.Contains(t, output, "title")
		fixture.Lacks(t, output, "\x1b", "\a", "\u009b", "\u202e")
	}
}
