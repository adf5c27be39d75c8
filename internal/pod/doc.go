// Package pod runs a provider's controller in a pod, under the supervisor.
//
// Start at Runner in runner.go. build.go puts the binary into the image's context, image.go builds the image where Tilt
// does not, and rollout.go waits for the pod.
package pod
