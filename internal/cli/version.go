package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/version"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  tilt-prepare version --output json", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info := struct {
				Version    string `json:"version"`
				Go         string `json:"go"`
				Platform   string `json:"platform"`
				PlanFormat int    `json:"plan_format"`
			}{version.Own(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, plan.FormatVersion}
			return a.print(info, fmt.Sprintf("tilt-prepare %s (%s, %s)\n", info.Version, info.Go, info.Platform))
		},
	}
}
