// Package kube talks to the one cluster that the guard has permitted, through client-go's dynamic and metadata clients.
// It leaves out the typed ones, whose start-up cost every load of the Tiltfile would pay.
//
// Start at Guard in context.go and Client in client.go. read.go and write.go have the requests, and retry.go says which
// failures may pass.
package kube
