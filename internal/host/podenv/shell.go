package podenv

import (
	"fmt"
	"path/filepath"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
)

// wholeEnvironment lays the pod's variables over those that the controller gets from the user.
func (p *Pod) wholeEnvironment(ofPod map[string]string) ([]string, error) {
	all, err := ShellVariablesFor(p.Controller)
	if err != nil {
		return nil, err
	}
	p.warnOfUnusedPassEnv(all, ofPod)

	home, err := MakeHome(p.Dir)
	if err != nil {
		return nil, err
	}
	if _, isPassed := all["HOME"]; !isPassed {
		all["HOME"] = home
	}
	all["TMPDIR"] = filepath.Join(p.Root, "tmp")

	// Manifests often have an empty variable for the installer to fill in, as with DOCKER_HOST.
	for name, value := range ofPod {
		_, isPassed := all[name]
		if value != "" || !isPassed || !IsAskedFor(p.Controller, name) {
			all[name] = p.onHost(value)
		}
	}
	all["KUBECONFIG"] = p.kubeconfigFile()
	return all.List(), nil
}

// warnOfUnusedPassEnv names each entry of pass_env that gives the controller nothing.
func (p *Pod) warnOfUnusedPassEnv(passed ShellVariables, ofPod map[string]string) {
	for _, listed := range p.Controller.PassEnv {
		isSet := false
		for name := range passed {
			isSet = isSet || command.MatchesVariable(listed, name)
		}

		switch {
		case !isSet:
			fmt.Fprintf(p.Log, "Warning: pass_env lists %s, which is not set; export it, and start the loop again.\n", listed)
		case ofPod[listed] != "":
			fmt.Fprintf(p.Log, "Warning: pass_env lists %s, but the pod's own value wins; remove that with `patches`.\n", listed)
		}
	}
}
