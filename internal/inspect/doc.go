// Package inspect tells what controllers do. It is the work of `why`, `logs`, `check`, `explain` and `exec
// --artifacts`.
//
// Each file here gathers the sources for one command from a session. The packages below it do the analysis: logs reads,
// check finds faults, and why explains a Cluster.
package inspect
