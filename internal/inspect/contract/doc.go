// Package contract knows what Cluster API's core reads of a provider's objects, and what it waits for.
//
// roles.go has the one table of that. review.go holds a provider's CRDs against it, and gaps.go the objects in a
// cluster. `check` uses both, and `why` the second.
package contract
