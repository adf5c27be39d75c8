// Package build compiles a provider, and the helper programs that go with it.
//
// Start at Builder.Run in build.go: it runs the generator, compiles, installs the binary and records the imports.
// module.go builds Cluster API's own providers from their Go module. A Tool, such as Delve or Kubernetes, is built once
// into the user's cache.
//
// The package repo decides while preparing how a provider is built, and compile knows a build's flags and sources.
package build
