#!/usr/bin/env bash
# Fails if the exported Go API is not compatible with that of the last release, whose commit is the argument.
set -euo pipefail
cd "$(dirname "$0")/.."

module=$(go list -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
GOBIN=$work go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

mkdir "$work/released"
git archive "$1" | tar -x -C "$work/released"
status=0
for package in $(cd "$work/released" && go list ./... | grep -vE "^$module/(internal|test|hack)/"); do
	(cd "$work/released" && "$work/apidiff" -w "$work/api" "$package")
	changes=$("$work/apidiff" -incompatible "$work/api" "$package")
	echo "$package: ${changes:-compatible with $1}"
	[ -z "$changes" ] || status=1
done
exit $status
