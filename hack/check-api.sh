#!/usr/bin/env bash
# Fails if the exported Go API is not compatible with that of each release, whose commits are the arguments.
set -euo pipefail
cd "$(dirname "$0")/.."

module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
GOBIN=$work go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

status=0
for release; do
	mkdir "$work/$release"
	git archive "$release" | tar -x -C "$work/$release"
	for package in $(cd "$work/$release" && go list ./... | grep -vE "^$module/(internal|test|hack)/"); do
		(cd "$work/$release" && "$work/apidiff" -w "$work/api" "$package")
		changes=$("$work/apidiff" -incompatible "$work/api" "$package")
		echo "$package: ${changes:-compatible with $release}"
		[ -z "$changes" ] || status=1
	done
done
exit $status
