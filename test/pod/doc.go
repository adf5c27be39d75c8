// Package pod tests `run: pod` from end to end, on the stand-in node of test/node. See `make e2e-pod`.
package pod
