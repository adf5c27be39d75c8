// Package bench measures whole processes, as ratios to the tools that they replace or wrap. Run it with `make bench`.
package bench
