// Package status says how a loop stands, and wakes the resources that are behind. A resource is ready only on a yes from
// whoever knows: its step, compared with what is on disk now; the API server; the controller; and Tilt. It never
// prepares, so the answer does not depend on the environment of whoever asks.
//
// Start at Observer.Look in status.go. view.go combines the states of the resources, and findResourceState in
// resource.go lists the questions. waker.go is the only code that makes Tilt update a resource.
package status
