// Package render takes a provider or an addon from its definition to its files of manifests, through the cache.
//
// Start at renderer.render in provider.go, which has the steps in order. source.go loads the manifests from kustomize,
// a chart or a release, and controller.go finds the container that runs the built binary. variables_commands.go runs
// the commands that give variables, and keeps what they printed.
package render
