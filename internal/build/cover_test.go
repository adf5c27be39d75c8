package build

import (
	"os"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

const coveredProgram = `
-- go.mod --
module a

go 1.22
-- cmd/main.go --
package main

import (
	"runtime"

	"a/internal/lib"
)

var first = "none"

func main() {
	if port := 9443; port == 0 {
		println("never")
	} else if _, file, line, _ := runtime.Caller(0); line > 0 {
		println(first, port, lib.Port(), file, line)
	}
}
-- cmd/unedited.go --
package main

func unused() { println() }
-- internal/lib/lib.go --
package lib

func Port() int { if true { return 9443 }; return 0 }
`

// overlaid returns the builder of coveredProgram, with an overlay that changes lines, adds code and adds a file.
func overlaid(t *testing.T, dir string) Builder {
	builder := program(dir)
	builder.Provider.Build.Main, builder.Log = dir+"/cmd", t.Output()
	builder.Overlay = func(compile.Sources) (map[string][]byte, error) {
		overlay := map[string][]byte{dir + "/cmd/added.go": []byte("package main\n\nfunc init() { first = `added` }\n")}
		for _, path := range []string{dir + "/cmd/main.go", dir + "/internal/lib/lib.go"} {
			const mover = "\n\nfunc moved(port int) int { return port + 1 }\n"
			overlay[path] = []byte(strings.Replace(fixture.Read(t, path), "9443", "moved(9443)", 1) + mover)
		}
		return overlay, nil
	}
	return builder
}

// profileOf returns the coverage that some work leaves in GOCOVERDIR, in the text format.
func profileOf(t *testing.T, work func()) string {
	t.Helper()
	data := t.TempDir()
	t.Setenv("GOCOVERDIR", data)
	work()
	read := command.New("go", "tool", "covdata", "textfmt", "-i="+data, "-o="+data+"/profile")
	read.Env = []string{"GOFLAGS=-cover=false"} // The go command builds covdata itself, which must add no data of its own.
	_, err := read.Output(t.Context())
	fixture.Check(t, err)
	return fixture.Read(t, data+"/profile")
}

func TestCoverageIsThatOfABuildWithNoOverlay(t *testing.T) {
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir()+"/with space")
	for name, test := range map[string]struct {
		goFlags, likePlain string
		debugPort          int
	}{
		"cover":           {goFlags: "-cover", likePlain: "-cover"},
		"a mode to debug": {goFlags: "--covermode=atomic", likePlain: "-covermode=atomic", debugPort: 1},
		"some packages":   {goFlags: "-coverpkg=./internal/...", likePlain: "-coverpkg=./..."},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fixture.Dir(t, coveredProgram)
			want := profileOf(t, func() {
				for _, args := range [][]string{{"go", "build", test.likePlain, "-o", "plain", "./cmd"}, {"./plain"}} {
					_, err := command.Command{Args: args, Dir: dir}.Output(t.Context())
					fixture.Check(t, err)
				}
			})
			fixture.Contains(t, want, "a/cmd/main.go:", "a/internal/lib/lib.go:")

			// This is where `go env -w` writes.
			t.Setenv("GOFLAGS", "")
			t.Setenv("GOENV", dir+"/env")
			fixture.Write(t, dir+"/env", "GOFLAGS="+test.goFlags)
			builder := overlaid(t, dir)
			builder.Provider.Debug.Port = test.debugPort
			got := profileOf(t, func() { fixture.Equal(t, build(t, builder), "added 9444 9444 "+dir+"/cmd/main.go 14\n") })
			fixture.Equal(t, got, want)
		})
	}
}

func TestCoverageKeepsTheUsersOwnToolexec(t *testing.T) {
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	t.Setenv("GOCOVERDIR", t.TempDir())
	dir := fixture.Dir(t, coveredProgram, "-- own --\n#!/bin/sh\necho \"$1\" >>\"$0.calls\"; exec \"$@\"")
	fixture.Check(t, os.Chmod(dir+"/own", 0o755))
	t.Setenv("GOFLAGS", "-cover -toolexec="+dir+"/own")
	fixture.Contains(t, build(t, overlaid(t, dir)), "added 9444 9444")
	fixture.Contains(t, fixture.Read(t, dir+"/own.calls"), "/cover\n", "/link\n")
}

func TestASyntaxErrorUnderCoverageNamesTheUsersFile(t *testing.T) {
	t.Setenv("TILT_PREPARE_CACHE", t.TempDir())
	t.Setenv("GOFLAGS", "-cover")
	dir := fixture.Dir(t, coveredProgram)
	fixture.Replace(t, dir+"/cmd/main.go", `"never")`, `"never"`)
	var log strings.Builder
	builder := overlaid(t, dir)
	builder.Log = &log
	fixture.Fails(t, builder.Run(t.Context(), nil), "go build failed")
	fixture.Contains(t, log.String(), "cmd/main.go:13:")
}
