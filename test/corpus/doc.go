// Package corpus tests on the files of public provider repos, which are not part of this repo. Run it with `make corpus`.
package corpus
