// Package deploy applies sets of objects, and deletes only what it has created. docs/reference/ownership.md has the rules.
//
// Start at Apply in apply.go. Each set has a Record in the cluster, which store.go reads and writes. delete.go and
// dependents.go decide what may go, and lease.go keeps two Tilts off one set. certs.go lets the local CA do
// cert-manager's work, and the files crds_*.go give a controller the CRDs that its own manifests do not ship.
package deploy
