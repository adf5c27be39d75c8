package up

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/build"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// tellWhatComes says what this start must fetch and compile, which is nothing after the first.
func (u *Up) tellWhatComes(result *plan.Plan) {
	var work []string
	if u.target.IsEmbedded {
		downloads, builds := u.Embedded().Pending()
		for _, each := range downloads {
			work = append(work, "download "+each)
		}
		for _, each := range builds {
			work = append(work, "compile "+each)
		}
	}

	for _, provider := range result.Providers {
		for _, download := range provider.Downloads {
			line := "download " + download.URL
			if provider.Module != nil {
				line = "download the Go module " + download.URL + ", through your GOPROXY"
			}
			if !slices.Contains(work, line) {
				work = append(work, line)
			}
		}
	}

	if names := build.NeverBuilt(result); len(names) > 0 {
		work = append(work, "compile "+strings.Join(names, ", ")+", with the modules that Go does not have yet")
	}

	if len(work) > 0 {
		fmt.Fprintf(u.Log, "This start will first:\n  %s\n", strings.Join(work, "\n  "))
	}
}

// ensureClusterWhileBuilding is ensureCluster. The first builds begin meanwhile, since they need no cluster.
func (u *Up) ensureClusterWhileBuilding(ctx context.Context, s *settings.Settings, result *plan.Plan) (kubeconfig string, err error) {
	if u.target.IsUsers {
		return u.ensureCluster(ctx, s)
	}

	buildCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer build.StartFirstBuilds(buildCtx, result, u.Log)()

	kubeconfig, err = u.ensureCluster(ctx, s)
	if err != nil {
		cancel()
	}
	return kubeconfig, err
}
