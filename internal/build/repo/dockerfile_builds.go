package repo

import (
	"path"
	"slices"
	"strings"
)

// GoBuild is one `go build` or `go install` in a Dockerfile.
type GoBuild struct {
	// Dir is the folder of the image in which it runs.
	Dir string
	// Package is the folder or the import path that it compiles, as it is written. It is "." if it names none.
	Package string
}

// valueFlags are the flags of `go build` that are followed by a value and may well come last.
var valueFlags = []string{"-o", "-C", "-ldflags", "-gcflags", "-tags", "-mod", "-installsuffix"}

// GoBuilds returns the calls of the Go compiler in all stages.
func GoBuilds(stages []Stage) (builds []GoBuild) {
	for _, stage := range stages {
		dir := "/"
		for _, instruction := range stage {
			switch {
			case instruction.Name == "WORKDIR" && len(instruction.Words) > 0:
				dir = changeDir(dir, instruction.Words[0])
			case instruction.Name == "RUN":
				builds = append(builds, goBuildsIn(dir, instruction.Words)...)
			}
		}
	}
	return builds
}

// goBuildsIn returns the calls of the Go compiler in a shell's words.
func goBuildsIn(dir string, words []string) (builds []GoBuild) {
	for _, command := range commandsOf(words) {
		if len(command) == 2 && command[0] == "cd" {
			dir = changeDir(dir, command[1])
		}

		// The program may be a wrapper, such as xx-go.
		verb := slices.IndexFunc(command, func(word string) bool { return word == "build" || word == "install" })
		if verb < 1 || !strings.HasSuffix("-"+path.Base(command[verb-1]), "-go") {
			continue
		}

		build := GoBuild{Dir: dir, Package: "."}
		if i := slices.Index(command[:len(command)-1], "-C"); i >= 0 {
			build.Dir = changeDir(dir, command[i+1])
		}

		// Only the last word is trusted, since a flag whose value is an empty variable has lost that value.
		last := len(command) - 1
		if last > verb && !strings.HasPrefix(command[last], "-") && !slices.Contains(valueFlags, command[last-1]) {
			build.Package = path.Clean(command[last])
		}
		if strings.HasSuffix(build.Package, ".go") {
			build.Package = path.Dir(build.Package)
		}
		builds = append(builds, build)
	}
	return builds
}

// commandsOf splits a shell's words into its commands.
func commandsOf(words []string) [][]string {
	commands := [][]string{nil}
	for _, word := range words {
		bare, ends := strings.CutSuffix(word, ";")
		if slices.Contains([]string{"&&", "||", "|", ">", "2>&1", ""}, bare) {
			ends = ends || bare != ""
		} else {
			commands[len(commands)-1] = append(commands[len(commands)-1], bare)
		}
		if ends {
			commands = append(commands, nil)
		}
	}
	return commands
}

func changeDir(from, to string) string {
	if path.IsAbs(to) {
		return path.Clean(to)
	}
	return path.Join(from, to)
}
