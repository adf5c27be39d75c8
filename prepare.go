// Package tiltprepare prepares Cluster API providers for `tilt up`.
//
// Prepare reads tilt-settings and each repo's tilt-provider file, classifies the providers, renders and patches
// their manifests, and returns the plan that the Tiltfile declares. The packages settings, provider and plan hold
// the types of what goes in and what comes out.
package tiltprepare

import (
	"context"

	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// Plan is the result of Prepare.
type Plan = plan.Plan

// Options say what to prepare. The zero value prepares the process's working directory.
type Options struct {
	// Dir is the working directory, in which .tiltbuild is written.
	Dir string
	// SettingsFile is relative to Dir. By default it is tilt-settings.yaml, .yml or .json there.
	SettingsFile string
	// KeepGoing makes a provider that fails no error. Its error is in the plan either way.
	KeepGoing bool
	// NoCache renders every provider again.
	NoCache bool
}

// Prepare writes .tiltbuild/plan.json and each provider's manifests, redoing only what has changed. It needs no
// cluster, and is safe to call from several goroutines and processes.
//
// If a settings or provider file is wrong, the plan is nil and the error lists every mistake. If only providers
// fail, the plan is returned with the error.
func Prepare(ctx context.Context, options Options) (*Plan, error) {
	result, err := prepare.Run(ctx, prepare.Options{Dir: options.Dir, SettingsFile: options.SettingsFile, NoCache: options.NoCache})
	if err != nil || options.KeepGoing {
		return result, err
	}
	return result, prepare.Failures(result)
}
