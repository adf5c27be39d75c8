package host

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/build/repo"
	"github.com/tilt-prepare/tilt-prepare/internal/host/podenv"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
)

// anyImageHas matches the variables and the files that this machine has too, or that no program reads.
var anyImageHas = regexp.MustCompile(`(?i)^(PATH|HOME|USER\w*|TZ|LANG|SSL_CERT_\w+|DEBIAN_FRONTEND)$|^/etc/(ssl|pki|passwd|group)|zoneinfo|licen[sc]e|notice`)

// compareImage finds the variables and the files that the last stage of the repo's Dockerfile gives the controller.
func (c *comparison) compareImage() {
	file, stage := lastStage(c.provider.Build.Main, c.provider.Context)
	programs := []string{"manager"}
	for _, instruction := range stage {
		if instruction.Name == "ENTRYPOINT" || instruction.Name == "CMD" {
			programs = append(programs, instruction.Words...)
		}
	}
	programs = append(programs, c.container.Command...)

	for _, instruction := range stage {
		at := finding.Position{File: file, Line: instruction.Line}
		switch instruction.Name {
		case "ENV":
			c.compareVariables(at, instruction.Words)
		case "COPY", "ADD":
			c.compareFiles(at, instruction.Words, programs)
		}
	}
}

// lastStage returns that of the first Dockerfile in some folders.
func lastStage(folders ...string) (file string, _ repo.Stage) {
	for _, folder := range folders {
		for _, name := range repo.Names {
			file = filepath.Join(folder, name)
			text, _ := userfile.ReadText(file, userfile.MaxSettings) // It is never built here, so its mistakes do not count.
			if stages, _ := repo.ParseDockerfile(text); len(stages) > 0 {
				return file, stages[len(stages)-1]
			}
		}
	}
	return "", nil
}

// compareVariables takes the words of an ENV. A value is never told, since it may be a secret.
func (c *comparison) compareVariables(at finding.Position, words []string) {
	var names []string
	for _, word := range words {
		name, _, _ := strings.Cut(word, "=")
		isInPod := slices.ContainsFunc(c.container.Env, func(variable corev1.EnvVar) bool { return variable.Name == name })
		isPassed := os.Getenv(name) != "" && podenv.Passes(c.provider.Controller, name)
		if !isInPod && !isPassed && !anyImageHas.MatchString(name) {
			names = append(names, name)
		}
	}

	if len(names) > 0 {
		c.add(true, at, "the image's ENV has no effect on the host: "+strings.Join(names, ", "),
			"if the controller needs that, export it with a value for this machine, list it under "+passEnvKey(c.provider)+
				", and start the loop again", names...)
	}
}

// compareFiles takes the words of a COPY, which are its sources and then their target.
func (c *comparison) compareFiles(at finding.Position, words, programs []string) {
	isProgram := func(word string) bool {
		return slices.ContainsFunc(programs, func(program string) bool { return path.Base(program) == path.Base(word) && path.Base(word) != "/" })
	}
	if len(words) < 2 || slices.ContainsFunc(words, isProgram) || slices.ContainsFunc(words, anyImageHas.MatchString) {
		return
	}

	// What goes into the image's root is known by its own name.
	target := path.Join("/", words[len(words)-1])
	if target == "/" {
		target = path.Join("/", path.Base(words[0]))
	}
	if target != "/" {
		c.add(true, at, "the image's "+target+" is not there on the host",
			"if the controller needs it, point it at the repo's files by a flag or a variable, or "+c.podFix+", and list it under image_files",
			" "+target, `"`+target, `"`+path.Base(target)+`": executable file not found`, `"`+path.Base(target)+`\": executable file not found`)
	}
}
