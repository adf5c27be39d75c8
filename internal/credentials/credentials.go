// Package credentials decides which values are masked in free text, whatever their source.
package credentials

import (
	"encoding/base64"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/redact"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/template/templatevars"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// remembered is how many forms of earlier secrets stay masked. A running controller may still hold one of them.
const remembered = 500

// SharedFile returns the file in which a folder's commands publish the fingerprints of their secrets.
func SharedFile(dir workdir.Dir) redact.SharedFile {
	return redact.SharedFile{Path: dir.Fingerprints(), Lock: dir.LockFile("fingerprints"), Remembered: remembered}
}

// AddEnvironment adds those in this process's environment, which every program that it starts inherits.
func AddEnvironment(secrets *redact.Secrets) {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		secrets.AddNamed(name, value)
	}
}

// AddSettings adds those that show as such in the settings alone. s may be nil.
func AddSettings(secrets *redact.Secrets, s *settings.Settings) {
	if s == nil {
		return
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(s.Sources())), slices.Collect(maps.Keys(s.Variables))) {
		value, _ := s.Variable(name)
		secrets.AddNamed(name, value)
		secrets.AddCommandLine(strings.Join(s.Variables[name].Command, " "))
	}
	for _, config := range s.Providers {
		secrets.AddNamed("release", config.Release)
	}
	addNamed(secrets, map[string]string{"capi_url": s.CAPIURL, "cert_manager_url": s.CertManagerURL})
	for _, args := range s.ExtraArgs {
		secrets.AddArgs(args)
	}
	for _, flavor := range s.Templates {
		addNamed(secrets, flavor.Variables)
		secrets.AddCommandLine(strings.Join(slices.Concat(flavor.Before, flavor.After), " "))
	}
}

// AddPlan adds the values that go into a Secret of a provider or a template, and those in the commands of a build.
func AddPlan(secrets *redact.Secrets, p *plan.Plan, s *settings.Settings) {
	for _, provider := range p.Providers {
		for _, name := range provider.SecretVariables {
			value, _ := s.Variable(name)
			secrets.Add(value)
		}
		addBuild(secrets, workdir.Dir(p.Dir), &provider)
	}
	for _, t := range p.Templates {
		AddTemplate(secrets, t, templatevars.New(t, s, nil))
	}
}

// AddTemplate adds those among one template's values. The cluster's name and namespace stay readable, though many
// Secrets hold them.
func AddTemplate(secrets *redact.Secrets, t plan.Template, values templatevars.Values) {
	addNamed(secrets, values.Given)
	addNamed(secrets, values.Clusterctl.Variables)
	for _, name := range t.SecretVariables {
		if value, _ := values.FromUser(name); name != templatevars.Namespace && name != templatevars.ClusterName {
			secrets.Add(value)
		}
	}
}

// AddLastPlan is AddPlan for when the settings cannot be read. It goes by the files that the plan was rendered into,
// which hold all that a controller can have been given.
func AddLastPlan(secrets *redact.Secrets, p *plan.Plan) {
	for _, provider := range p.Providers {
		addBuild(secrets, workdir.Dir(p.Dir), &provider)
		for _, name := range provider.SecretVariables {
			secrets.Add(os.Getenv(name))
		}
		objects, _ := manifest.ReadFilesWithoutCRDs(provider.Files...) // Applying reports files that are missing.
		AddObjects(secrets, objects)
	}
}

// AddObjects adds the data of Secrets, and the credentials in workloads' arguments and variables.
func AddObjects(secrets *redact.Secrets, objects []*manifest.Object) {
	for _, o := range objects {
		var secret struct{ Data, StringData map[string]string }
		if !o.Ref().Is("", "Secret") || o.Get(&secret) != nil {
			continue
		}
		for _, encoded := range secret.Data {
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			secrets.Add(string(decoded))
		}
		for _, text := range secret.StringData {
			secrets.Add(text)
		}
	}
	containers, _ := workload.All(objects) // Preparing has reported a malformed one.
	for _, container := range containers {
		secrets.AddArgs(container.Args)
		for _, variable := range container.Env {
			secrets.AddNamed(variable.Name, variable.Value)
		}
	}
}

func addBuild(secrets *redact.Secrets, dir workdir.Dir, p *plan.Provider) {
	if p.Build == nil {
		return
	}
	secrets.AddCommandLine(compile.LDFlags(p.Build))
	if generate := compile.GeneratorCommand(dir, p); generate != nil {
		secrets.AddCommandLine(strings.Join(generate.Command, " "))
	}
}

func addNamed(secrets *redact.Secrets, values map[string]string) {
	for name, value := range values {
		secrets.AddNamed(name, value)
	}
}
