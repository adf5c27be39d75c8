// Package podenv gives a controller on the host what its pod would have: arguments, variables, volumes and a service
// account. Start at Pod.Prepare in pod.go.
//
// shellenv.go decides which of the user's variables it gets. Its pod would have none of them, and with a personal key
// it might act on the wrong account.
package podenv
