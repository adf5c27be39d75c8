// Package doctor checks the tools, the settings and the cluster, and gives a fix for each problem.
//
// Start at Run in doctor.go. Preflight tells what a plan already shows to be wrong, and `up` asks it too.
package doctor
