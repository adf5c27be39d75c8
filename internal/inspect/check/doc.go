// Package check finds the faults that a green loop hides: hot loops, denied requests, and CRDs that break their
// contract.
//
// Start at Checker.Look in check.go. writes.go and hot.go find hot loops in the audit log, and sample.go watches an
// object to confirm one. The rules in contract.go are the mandatory ones on the contract pages of the Cluster API book,
// as far as a CRD shows them.
package check
