// Package loop owns a folder's running `up` or `tilt up`: the record of which cluster, Tilt and ports it has, and the
// signals by which its commands tell each other how far they are. No other package names these files. They are in the
// user's state folder, beside the embedded clusters, where `git clean` does not reach.
//
// Start at Record in record.go and Step in step.go. A command writes its step through a Reporter, and IsDue in wake.go
// says from the steps what should run again.
package loop
