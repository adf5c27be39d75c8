// Package host runs a provider's controller on this machine as its pod would, and points the cluster at it.
//
// Start at Runner.Run in run.go, which restarts the controller for each new binary. controller.go is one start of it,
// monitor.go reports its health, and log.go reads its output for what it lacks. apply.go and redirect.go send webhooks
// to this machine.
package host
