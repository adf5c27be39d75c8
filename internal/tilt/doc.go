// Package tilt turns a plan's providers into Tilt resources, and holds the Starlark that declares them.
//
// Start at AddResources in resources.go, and then read declare.star. This package knows no running Tilt: the package
// live adds what depends on one.
package tilt
