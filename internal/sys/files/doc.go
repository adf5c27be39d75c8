// Package files writes files atomically, locks and watches them between processes, and keeps logs of a bounded size in
// the layout that the API server uses too.
package files
