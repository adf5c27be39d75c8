// Package live deals with a running Tilt. Launch starts it, Loader answers each load of its Tiltfile, and API reads the
// state of its resources.
package live
