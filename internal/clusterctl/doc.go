// Package clusterctl writes a clusterctl repository of the enabled providers, and the configurations that lead
// clusterctl and Cluster API's e2e framework to it. Start at Write in repository.go.
package clusterctl
