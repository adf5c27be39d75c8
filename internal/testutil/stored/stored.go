// Package stored holds what each format of the records left in a real cluster. Every later release must open these,
// so they are never rewritten.
//
// Both come from the same steps in Project. The user made the Deployment and the ConfigMap "users", and the Cluster
// "handmade". The provider a was applied; the user made "users-later", which a then shipped too, and deleted and made
// again "recreated". The class was applied, and a's template as "one", "two", "reused" and "handmade", which format 2
// refused. The user deleted and made again the Cluster "reused". With only b enabled, its template made "of-b".
package stored

import _ "embed" // For the files.

var (
	// Project is the archive of the working directory.
	//go:embed project.txtar
	Project string

	// Format1 and Format2 are the records and the objects, as the API server gave them.
	//go:embed format-1.yaml
	Format1 string
	//go:embed format-2.yaml
	Format2 string
)
