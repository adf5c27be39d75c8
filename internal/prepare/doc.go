// Package prepare is the one way from settings to a plan. It needs no cluster, and writes only under .tiltbuild.
//
// Start at Project.Prepare in prepare.go. The package catalog says which providers there are, render makes each one's
// manifests through the cache, and assemble.go joins the results into the plan.
package prepare
