package supervisor

import "embed"

// Source is what the program in the pod is compiled from. Carrying it lets an installed binary build that program
// for any node, with no download and no checkout. It is compiled by the user's Go, so it keeps to Go 1.22.
//
//go:embed process.go ready.go delve.go layout.go commands.go server.go crashes.go lease.go flags.go health.go
//go:embed reload.go relay.go relay_rpc.go relay_dap.go target.go settle.go watchdog.go
var Source embed.FS
