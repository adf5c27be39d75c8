// Package template creates and deletes workload clusters and ClusterClasses from templates.
//
// Start at Render in render.go, and then at Rendered.ApplyWithClass in apply.go and Delete in delete.go. The package
// discover finds the templates while preparing, and templatevars gives their variables values.
package template
