// Package endpoint finds the ports of a controller on the host, moves them apart, and says how the cluster reaches
// them.
//
// Start at Endpoint in endpoint.go. ports.go assigns the ports, and args.go passes them as flags. Where the code fixes
// a port, overlay.go has the compiler read a changed file. ready.go tells when the controller answers.
package endpoint
