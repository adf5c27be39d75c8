// Package check finds the faults that a green loop hides.
//
// Start at Checker.Look in check.go, which reads each source and then asks each finder. From the manifests come
// manifests.go and webhooks.go; from the audit log hot.go, denied.go and refused.go; from the controllers' logs logged.go;
// from their metrics restless.go; and from the cluster's objects survey.go. follow.go looks again and again.
package check
