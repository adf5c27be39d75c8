// Package cache does a piece of work only if its last result no longer holds. Start at Do in cache.go.
//
// A Recorder notes all that the work looks at, which is both the cache's key and Tilt's watch list. One entry for each
// piece bounds the cache's size, and the output files themselves are the payload, so secrets are stored once.
package cache
