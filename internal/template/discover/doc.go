// Package discover finds a provider's cluster templates and ClusterClasses while preparing. Start at Find in
// templates.go.
package discover
