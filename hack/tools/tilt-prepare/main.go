// Command tilt-prepare prepares Cluster API providers for `tilt up`, and runs the steps that Tilt asks for.
package main

import (
	"os"

	"github.com/tilt-prepare/tilt-prepare/internal/cli"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/kustomize"
)

func main() {
	kustomize.HideNotices()
	kustomize.LimitDownloads()
	os.Exit(cli.Main())
}
