// Package tiltprepare prepares Cluster API providers for `tilt up`.
//
// Prepare reads tilt-settings and each repo's tilt-provider file, classifies the providers, renders and patches
// their manifests, and returns a plan. WriteTiltfile writes the Tiltfile that declares it. The packages settings,
// provider, plan and finding hold the types of what goes in and what comes out.
package tiltprepare

import (
	"context"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// Plan is the result of Prepare.
type Plan = plan.Plan

// Options say what to prepare. The zero value prepares the process's working directory.
type Options struct {
	// Dir is the working directory, in which .tiltbuild is written.
	Dir string
	// SettingsFile is relative to Dir. By default it is tilt-settings.yaml, .yml or .json there.
	SettingsFile string
	// Settings, if it is set, is used instead of a file, and is not changed. Its relative paths start at its Dir, or
	// else at this Dir.
	Settings *settings.Settings
	// Environment, if it is set, stands in for the process's environment: for ${VARIABLES} that the settings lack,
	// and for the settings' defaults. It is asked one name at a time.
	Environment Environment
	// KeepGoing makes a provider that fails no error. Its error is in the plan either way.
	KeepGoing bool
	// NoCache renders every provider again.
	NoCache bool
}

// Environment gives the values of variables.
type Environment interface {
	LookupEnv(name string) (value string, found bool)
}

// Variables is an Environment that holds these values and no others.
type Variables map[string]string

// LookupEnv returns a variable's value.
func (v Variables) LookupEnv(name string) (string, bool) {
	value, found := v[name]
	return value, found
}

// Prepare writes .tiltbuild/plan.json and each provider's manifests, redoing only what has changed. It needs no
// cluster, and is safe to call from several goroutines and processes. It prints nothing itself, and its warnings are in
// the plan. kustomize prints a notice to standard error when it builds a kustomization with deprecated fields.
//
// If a settings or provider file is wrong, the plan is nil and the error holds a *finding.Finding for every mistake.
// If only providers fail, the plan is returned, and the error holds a *plan.ProviderError for each.
//
// With Settings or Environment, the settings and the variables that were used are also written to a file in
// .tiltbuild that only the user can read. The plan names it as its SettingsFile, for the commands that Tilt runs.
func Prepare(ctx context.Context, options Options) (*Plan, error) {
	inner := prepare.Options{
		Dir: options.Dir, SettingsFile: options.SettingsFile, Settings: options.Settings, NoCache: options.NoCache,
	}
	if options.Environment != nil {
		inner.LookupEnv = options.Environment.LookupEnv
	}
	result, err := prepare.Run(ctx, inner)
	if err != nil || options.KeepGoing {
		return result, err
	}
	return result, result.Err()
}
