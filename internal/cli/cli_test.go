package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/pkg/errors"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tilt-prepare": func() { os.Exit(Main()) }})
}

// Each script starts with the provider "a" of the fixtures in its folder.
func TestScripts(t *testing.T) {
	// It answers only as a proxy for a host that does not exist.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI == "http://mirror.invalid/v1.2.3/core-components.yaml" {
			fmt.Fprint(w, "{apiVersion: v1, kind: Namespace, metadata: {name: capi, labels: {cluster.x-k8s.io/provider: cluster-api}}}")
		}
		switch r.URL.Path {
		case "/helm/addon-components.yaml":
			fmt.Fprint(w, "{apiVersion: v1, kind: Namespace, metadata: {name: helm, labels: {cluster.x-k8s.io/provider: helm}}}")
		case "/login":
			fmt.Fprint(w, "<!DOCTYPE html>\n<html><body>Sign in</body></html>")
		}
	}))
	t.Cleanup(proxy.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			fixture.Extract(t, env.WorkDir+"/repos", fixture.Provider("a"))
			env.Setenv("XDG_STATE_HOME", env.WorkDir+"/state")
			env.Setenv("HTTP_PROXY", proxy.URL)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is the scripts' command `exits CODE PROGRAM ARGUMENT...`.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); !errors.As(err, &exit) || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		fixture.Contains(t, cmd.Example, "tilt-prepare")
		for _, subcommand := range cmd.Commands() {
			check(subcommand)
		}
	}
	check((&app{}).rootCommand())
}
