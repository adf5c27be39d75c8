package repo

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func tool(path string) string { return "-- " + path + " --\npackage main\n" }

func manager(path string) string {
	return tool(path) + "import ctrl \"sigs.k8s.io/controller-runtime\"\nvar mgr, _ = ctrl.NewManager(nil)\n"
}

func image(lines string) string {
	return "-- Dockerfile --\nFROM golang\nWORKDIR /src\n" + lines + "\n"
}

func TestFindMain(t *testing.T) {
	two := tool("main.go") + tool("cmd/one/main.go") + tool("cmd/two/run.go")
	indirect := tool("cmd/two/main.go") + "import _ \"example.com/m/app\"\n" +
		strings.Replace(manager("app/app.go"), "package main", "package app", 1)

	for name, test := range map[string]struct{ files, context, want string }{
		"no source":             {"", "", " []"},
		"the only one":          {tool("cmd/one/run.go") + "-- main.go --\npackage library\n", "", "/cmd/one []"},
		"half written":          {"-- main.go --\npack", "", "/ []"},
		"an argument":           {two + image("ARG what=./cmd/two\nRUN go build -ldflags \"$EMPTY\" -o /x ${what} && strip /x"), "", "/cmd/two []"},
		"another folder":        {two + image("RUN cd cmd/one; go build -o /x"), "", "/cmd/one []"},
		"an import path":        {two + image("RUN go install example.com/lint@v1 && go install example.com/m/cmd/one"), "", "/cmd/one []"},
		"a script":              {two + image("RUN <<END\n# it's built here\ngo build \\\n ./cmd/two\necho done\nEND"), "", "/cmd/two []"},
		"the root is built":     {two + image("RUN go build -o x main.go"), "", "/ []"},
		"two are built":         {two + manager("z/main.go") + image("RUN go build ./cmd/one\nRUN go build ./z"), "", "/z []"},
		"a default of the root": {two + manager("cmd/z/main.go") + image("ARG package=.\nRUN go build $package"), "", "/cmd/z []"},
		"built from above":      {tool("a/main.go") + tool("a/x/main.go") + image("RUN go build ./a/x\nRUN go build ./b"), "/a", "/a/x []"},
		"through an import":     {tool("main.go") + indirect, "", "/cmd/two []"},
		"in an unusual place":   {tool("main.go") + manager("ops/ctl/main.go") + manager("test/x/main.go"), "", "/ops/ctl []"},
		"no manager":            {two, "", "/ [/cmd/one /cmd/two]"},
		"none in a usual place": {tool("cmd/one/main.go") + tool("cmd/two/main.go"), "", " [/cmd/one /cmd/two]"},
		"two managers":          {manager("cmd/a/main.go") + manager("cmd/b/main.go") + tool("main.go"), "", " [/cmd/a /cmd/b]"},
		"one is at the root":    {manager("main.go") + manager("cmd/b/main.go"), "", "/ [/cmd/b]"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fixture.Dir(t, "-- go.mod --\nmodule example.com/m\n"+test.files)
			main, others := FindMain(dir+test.context, cache.NewRecorder(nil))
			fixture.Equal(t, strings.NewReplacer(dir+"/", "/", dir, "/").Replace(fmt.Sprint(main, " ", others)), test.want)
		})
	}
}
