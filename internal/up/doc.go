// Package up starts and ends a folder's loop and its cluster. It is the work of `up`, `stop`, `exec` and `cluster`.
//
// Start at Up.Run in up.go, which chooses the cluster, prepares, starts the cluster and runs Tilt. background.go runs
// that in another process for `up --detach` and for Exec.
package up
