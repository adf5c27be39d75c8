// Package scaffold writes the files that a user would otherwise write by hand: those of `init`, and editors' debug
// configurations.
//
// Start at Init in scaffold.go. Guess says what to run in a repo with no settings, and layout.go finds its providers.
// attach.go writes the configurations, and keeps what the user has there.
package scaffold
