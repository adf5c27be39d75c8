// Package exercise takes a Cluster, or any objects, through their life on the running loop, and finds what the user's
// providers get wrong at awkward moments.
//
// Start with exercise.go, which has the list of steps, and steps.go, which has most of them. A life is one set of objects
// from its creation to its deletion, and life.go decides what belongs to one: nothing else is ever touched. All steps look
// through look.go, compare through facts.go, wait through wait.go and report through report.go. gate.go is the webhook that
// sees and refuses the providers' writes, and journal.go lets the next run clean up after one that was killed.
package exercise
