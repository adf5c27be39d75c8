// Package why explains why a Cluster is not ready, or does not go away.
//
// Start at Sources.Explain. tree.go reads the Cluster's objects, state.go says how each stands, evidence.go adds
// events, log lines and writers, and failures.go counts the errors among those. causes.go ranks the causes, with
// controllers.go and held.go. text.go and page.go print the report.
package why
