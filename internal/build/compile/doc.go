// Package compile knows what goes into a provider's binary: its flags, its sources, and what its generator reads and
// writes. Preparing, building and `status` all ask it, so that they agree.
//
// Start at Flags in flags.go, Sources in sources.go and Generator in generator.go.
package compile
