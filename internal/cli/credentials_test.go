package cli

import (
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fakeapi"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// planted has a credential in every source, and a controller, a generator and hooks that print all that they are given.
//
//go:embed testdata/credentials/project.txtar
var planted string

// credential matches a line with one of them, plain or in base64.
var credential = regexp.MustCompile(`.*(hunter2|aHVudGVyM).*`)

// everyCommand is a call of each command but `template render`, whose job it is to print Secrets.
var everyCommand = []string{
	"prepare", "prepare --output json", "--output tilt", "tiltfile", "download", "version", "init",
	"apply --inventory-crd", "build a", "image a", "apply a", "run a", "explain a", "explain a --output json",
	"template list", "template list --output json", "template apply default --set GIVEN_TOKEN=hunter2-set",
	"template delete --all", "kubeconfig", "doctor", "doctor --output json", "attach-config", "clusterctl-repo", "delete a",
	"watch --kube-context=missing", "cluster config", "cluster up", "cluster stop", "cluster down", "up",
	"up --detach", "status", "exec -- true", "stop", "add-templates", "cache", "cache prune",
	"logs", "logs --output json", "why", "check", "exercise default --set GIVEN_TOKEN=hunter2-set",
}

func TestEveryCommandIsTriedWithCredentials(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		name := strings.TrimPrefix(cmd.CommandPath(), "tilt-prepare ")
		isTried := slices.ContainsFunc(everyCommand, func(call string) bool { return strings.HasPrefix(call+" ", name+" ") })
		if !cmd.HasSubCommands() && !isTried {
			fixture.Equal(t, name, "template render")
			fixture.Contains(t, cmd.Short, "Secrets are not masked")
		}
		for _, subcommand := range cmd.Commands() {
			check(subcommand)
		}
	}
	check((&app{}).rootCommand())
}

// recordArguments has the shell and the go command note their arguments, as `ps` would show them.
func recordArguments(t *testing.T) (recorded func() string) {
	log := filepath.Join(t.TempDir(), "arguments")
	for _, name := range []string{"sh", "go"} {
		path, err := exec.LookPath(name)
		fixture.Check(t, err)
		fixture.Program(t, name, fmt.Sprintf(`echo "%s $*" >>%s; exec %s "$@"`, name, log, path))
	}
	return func() string { return fixture.Read(t, log) }
}

func TestNoCredentialReachesAnOutputOrAPublicFile(t *testing.T) {
	// The release's server hangs up on the right token, so that the error of Go's client quotes the URL.
	var tokens sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		tokens.Store(r.URL.Query().Get("t"), true)
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	dir := fixture.Dir(t, fixture.Provider("a"), strings.ReplaceAll(planted, "SERVER", server.Listener.Addr().String()))
	api, arguments := fakeapi.Start(t), recordArguments(t)
	api.Create(fixture.CRD("Cluster", "cluster.x-k8s.io", "v1beta2"))
	for _, program := range []string{"docker", "tilt"} {
		fixture.Program(t, program, "exit 1")
	}
	env := []string{
		"KUBECONFIG=" + api.Kubeconfig, "TILT_PREPARE_CACHE=" + dir + "/cache", "XDG_STATE_HOME=" + dir + "/state",
		"CLOUD_TOKEN=hunter2-environment", "FROM_SHELL=hunter2-shell", "MIRROR=https://ada:hunter2-url@mirror.invalid",
	}
	run := func(call string, more ...string) string {
		var output strings.Builder
		args := append([]string{"tilt-prepare"}, strings.Fields(call)...)
		// Some must fail, with no engine and no Tilt.
		_ = command.Command{Args: args, Dir: dir, Env: append(more, env...)}.Stream(context.Background(), &output)
		if leaks := credential.FindAllString(output.String(), -1); leaks != nil {
			t.Errorf("%s printed:\n%s", call, strings.Join(leaks, "\n"))
		}
		return output.String()
	}
	outputs := map[string]string{}
	for _, call := range everyCommand {
		if subcommand, isButtons := strings.CutPrefix(call, "template "); isButtons {
			outputs[subcommand] = run(call, "TILT_PREPARE_VAR_TYPED=hunter2-input")
		} else {
			outputs[call] = run(call)
		}
	}
	fixture.Contains(t, outputs["build a"], "generator: [hidden]", "Built a")
	fixture.Equal(t, fixture.Read(t, dir+"/a/generated-with"), "hunter2-generator\n")
	fixture.Contains(t, outputs["logs"], "[hidden]")
	fixture.Contains(t, outputs["--output tilt"], "API_TOKEN=[hidden]")
	_, wasSent := tokens.Load("hunter2-query")
	fixture.Equal(t, wasSent, true)
	fixture.Contains(t, outputs["download"], "/r.yaml?t=[hidden]")
	fixture.Contains(t, outputs["run a"], "linked: [hidden]", "exact: true", "--api-token=[hidden]", "CLOUD_TOKEN=[hidden]",
		"KEY=[hidden]", "ENDPOINT=https://cloud.invalid:5000/v3")
	fixture.Contains(t, outputs["apply default --set GIVEN_TOKEN=hunter2-set"], "OWN=[hidden]", "TYPED=[hidden]")

	// The binary has the credential that was replaced until it is built again.
	fixture.Replace(t, dir+"/tilt-settings.yaml", "hunter2-linker", "hunter2-replacement")
	fixture.Contains(t, run("run a"), "linked: [hidden]", "exact: true")
	run("build a")
	fixture.Contains(t, run("run a"), "linked: [hidden]", "exact: false")

	fixture.Write(t, dir+"/tilt-settings.yaml", "run: [broken")
	fixture.Contains(t, run("build a", "TILT_PREPARE_RESOURCE=a"), "last good plan", "Built a")
	fixture.Contains(t, run("run a", "TILT_PREPARE_RESOURCE=a"), "linked: [hidden]", "--api-token=[hidden]")

	fixture.Contains(t, arguments(), "sh -ec", "go build")
	fixture.Equal(t, credential.FindAllString(arguments(), -1), nil)

	for _, own := range []string{"a/generated-with", ".env", "filed.txt", "encoded.txt"} {
		fixture.Check(t, os.Remove(filepath.Join(dir, own)))
	}
	var holders []string
	fixture.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		// The binary holds what ldflags put there.
		if info, _ := entry.Info(); credential.Match(data) && info.Mode()&0o100 == 0 {
			holders = append(holders, strings.TrimPrefix(path, dir)+" "+info.Mode().String())
		}
		return err
	}))
	fixture.Equal(t, holders, []string{
		"/.tiltbuild/state/a/generate.json -rw-------", "/.tiltbuild/state/a/ldflags -rw-------",
		"/.tiltbuild/variables.json -rw-------", "/.tiltbuild/yaml/a.provider.yaml -rw-------",
	})
}
