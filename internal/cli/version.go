package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/mod/semver"

	"github.com/tilt-prepare/tilt-prepare/plan"
)

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  tilt-prepare version --output json", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info := struct {
				Version    string `json:"version"`
				Go         string `json:"go"`
				Platform   string `json:"platform"`
				PlanFormat int    `json:"plan_format"`
			}{ownVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, plan.FormatVersion}
			return a.print(info, fmt.Sprintf("tilt-prepare %s (%s, %s)\n", info.Version, info.Go, info.Platform))
		},
	}
	return a.addFlags(cmd, outputFlag)
}

// releaseVersion is set by the linker in release archives.
var releaseVersion string

// ownVersion returns the version of the running program.
func ownVersion() string {
	if releaseVersion != "" {
		return releaseVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && semver.IsValid(info.Main.Version) {
		return info.Main.Version
	}
	return "devel"
}
