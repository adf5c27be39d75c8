// Package repo reads a provider's repo and decides how it is built. It runs neither the go command, nor the Dockerfile
// or the Makefile that it reads.
//
// Start at Planner.Plan in planner.go. main.go finds the main package, gomod.go the modules, and image.go writes the
// Dockerfile of a pod's image.
package repo
