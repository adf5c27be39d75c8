// Package kind creates, starts and deletes the management cluster, with kind as a library, and loads images into it.
//
// Start at Cluster.Up in cluster.go. It takes the cluster's state from the engine and the API server: start.go deals with
// nodes that exist, and create.go with a creation that may fail or be interrupted.
package kind
