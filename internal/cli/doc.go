// Package cli is the command line: each command's flags, and how its result is printed. The work is in the other
// packages.
//
// Start at Main in cli.go, which lists the commands. Each has a file of its name. flags.go has the flags that several
// commands share, and session.go the wrappers that give a command its session.
package cli
