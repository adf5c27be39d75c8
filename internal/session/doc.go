// Package session is what a command works with, and the steps that Tilt runs as resources.
//
// Start at Call in call.go: it is one run of a command, and Call.Session prepares and returns a Session. Resolve in
// target.go is the one place that chooses a command's cluster. The steps are methods of Session: Build and Run in
// runner.go, which also chooses between a pod and the host, Apply in apply.go, and Watch in watch.go.
package session
