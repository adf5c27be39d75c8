// Package logs keeps what controllers print, and reads it back as one stream of entries.
//
// Start at Store in store.go for writing, and at Stream in stream.go for reading. entry.go parses the formats. audit.go
// reads the embedded cluster's audit log: each controller has its own service account, so that tells which one has done
// what.
package logs
