// Package embedded runs a management cluster with no nodes on this machine: etcd, the API server and the controller
// manager.
//
// Start at Cluster.Up in cluster.go. programs.go finds the three programs, which are installed, downloaded or built,
// and start.go starts them in order.
package embedded
