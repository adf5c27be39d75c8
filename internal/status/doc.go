// Package status says how a loop stands, and wakes the resources that are behind. It compares what each step has done
// with what is on disk now, and asks Tilt only what Tilt alone knows: that a step is running or disabled, or that
// something which is not ours has failed. It never prepares, so the answer does not depend on the environment of
// whoever asks.
//
// Start at Observer.Look in status.go. view.go combines the states of the resources, which resource.go finds. waker.go
// is the only code that makes Tilt update a resource.
package status
