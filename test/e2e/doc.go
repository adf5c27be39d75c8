// Package e2e tests the binary with the real Tilt, Delve, helm and API server. Run it with `make e2e`.
package e2e
