package build

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

// linked returns the builder of a program that prints two variables, with linker flags that the plan does not show.
func linked(t *testing.T, ldflags string) Builder {
	dir := fixture.Dir(t, "-- go.mod --\nmodule a\n-- main.go --\npackage main\nvar a, b string\nfunc main() { print(a, b, tag) }",
		"-- tagged.go --\n//go:build own\n\npackage main\nconst tag = `.`")
	t.Setenv("GOFLAGS", "-tags=own -ldflags=-X=main.b=overridden")
	builder := program(dir)
	builder.Provider.Build.LDFlagsFile = dir + "/ldflags"
	fixture.Write(t, dir+"/ldflags", ldflags)
	return builder
}

func TestPrivateLinkerFlagsReachTheBinaryAsTheyAre(t *testing.T) {
	builder := linked(t, "")
	for ldflags, want := range map[string]string{
		"-X 'main.a=one' -X=main.b=two":      "onetwo.",
		`-X "main.a=a \n` + "\n" + `b "`:     "a \\n\nb .",
		`-X 'main.a={"key":"value"}'`:        `{"key":"value"}.`,
		`-X 'main.a=a "b"' -X "main.b=it's"`: `a "b"it's.`,
		`-X 'main.a=a b' -X "main.b=it's"`:   `a bit's.`,
		`-X 'main.a=a b' -X 'main.b="c"'`:    `a b"c".`,
	} {
		fixture.Write(t, builder.Provider.Build.LDFlagsFile, ldflags)
		fixture.Equal(t, build(t, builder), want)
	}
}

func TestPrivateLinkerFlagsAreNotShownByPs(t *testing.T) {
	// The linker waits while it reads this pipe, and then fails for want of its packages.
	pipe := t.TempDir() + "/pipe"
	fixture.Check(t, syscall.Mkfifo(pipe, 0o600))
	credential := "hunter2" + strings.ReplaceAll(pipe, "/", "-")
	builder := linked(t, `-X 'main.a="`+credential+`"' -X 'main.b=a b' -importcfg=`+pipe)
	ended := make(chan error, 1)
	go func() { ended <- builder.Run(t.Context(), nil) }()

	var writer *os.File
	fixture.Eventually(t, "the linker runs", func() bool {
		writer, _ = os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return writer != nil || len(ended) > 0
	})
	processes, err := command.New("ps", "-A", "-ww", "-o", "args").Output(t.Context())
	fixture.Check(t, writer.Close())
	fixture.Check(t, err)
	fixture.Fails(t, <-ended, "go build failed")

	fixture.Contains(t, processes, "go build -v -o "+builder.staged())
	fixture.Equal(t, strings.Count(processes, credential), 0)
}
