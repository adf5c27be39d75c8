package supervisor

import "embed"

// Source is what the program in the pod is compiled from. Carrying it lets an installed binary build that program
// for any node, with no download and no checkout.
//
//go:embed process.go ready.go delve.go layout.go commands.go server.go crashes.go lease.go flags.go
var Source embed.FS
