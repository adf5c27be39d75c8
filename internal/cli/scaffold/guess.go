package scaffold

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/internal/model/inventory"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workload"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/catalog"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/tilt"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// guessProviderFile describes the provider in dir by its manifests.
func guessProviderFile(ctx context.Context, dir string, log io.Writer) (string, error) {
	name := tilt.SafeName(strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(filepath.Base(dir)), "cluster-api-"), "provider-"))
	definition := catalog.Definition{Name: name, Repo: dir, Context: dir}
	var config []string
	if _, err := os.Stat(filepath.Join(dir, "config", "default")); err != nil {
		chart := findChart(dir)
		if chart == "" {
			return "", errors.Errorf("%s has neither config/default nor one clear Helm chart; write a tilt-provider.yaml with `kustomize_folder` or `helm`, and run init again", dir)
		}
		definition.Config.Helm = &provider.Helm{Chart: chart}
		config = append(config, "  helm:", "    chart: "+quote(chart))
	}
	label, image, err := inspect(ctx, definition)
	if err != nil {
		fmt.Fprintf(log, "Warning: the controller's image is a guess; check it in tilt-provider.yaml: %v\n", err)
		image = "controller"
	}
	if image != "" {
		config = append(config, "  image: "+quote(image))
	}
	if label == "cluster-api" {
		label = ""
	}
	return fmt.Sprintf("name: %s\nconfig:\n%s\n", quote(tilt.SafeName(cmp.Or(label, name))), strings.Join(config, "\n")), nil
}

// findChart returns the only chart near the repo's root, or the one that is named after the repo.
func findChart(dir string) string {
	var charts []string
	for _, pattern := range []string{"*", "*/*", "*/*/*"} {
		found, _ := filepath.Glob(filepath.Join(dir, pattern, "Chart.yaml"))
		for _, path := range found {
			chart, _ := filepath.Rel(dir, filepath.Dir(path))
			if filepath.Base(chart) == filepath.Base(dir) {
				return chart
			}
			charts = append(charts, chart)
		}
		if len(charts) == 1 {
			return charts[0]
		}
	}
	return ""
}

func inspect(ctx context.Context, definition catalog.Definition) (label, image string, err error) {
	objects, err := prepare.Objects(ctx, definition)
	if err != nil {
		return "", "", err
	}
	label, _ = inventory.Evidence(objects)
	containers, err := workload.All(objects)
	if err != nil || len(containers) == 0 {
		return label, "", err
	}
	controller, err := workload.Find(containers, "")
	if err != nil {
		return label, "", err
	}
	return label, workload.Repository(controller.Image), nil
}
