package render

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/pkg/errors"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/manifest"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare/cache"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

// Chart returns the objects that installing the chart would create, and its Namespace. The paths are absolute.
func Chart(ctx context.Context, chart provider.Helm, record *cache.Recorder) ([]*manifest.Object, error) {
	args, err := templateCommand(chart, record)
	if err != nil {
		return nil, err
	}
	printed, err := run(ctx, args, chart.Chart)
	if err != nil {
		return nil, err
	}
	objects, err := manifest.Parse("", printed)
	if err != nil {
		return nil, errors.Wrap(err, "reading helm's output")
	}

	// helm prints all hooks, but an install creates only its own.
	objects = slices.DeleteFunc(objects, func(o *manifest.Object) bool {
		hook := o.GetAnnotations()["helm.sh/hook"]
		return hook != "" && !strings.Contains(hook, "install")
	})

	// Most charts leave their Namespace to helm's --create-namespace.
	namespace := manifest.CoreRef("Namespace", "", chart.Namespace)
	if !slices.ContainsFunc(objects, func(o *manifest.Object) bool { return o.Ref() == namespace }) {
		objects = slices.Insert(objects, 0, namespace.Empty())
	}
	return objects, nil
}

// templateCommand returns the command that prints a chart. It checks and records the files that helm will read.
func templateCommand(chart provider.Helm, record *cache.Recorder) ([]string, error) {
	record.Program("helm")
	record.Tree(chart.Chart)
	if !record.Exists(chart.Chart) {
		return nil, errors.Errorf("the chart %s does not exist; set helm.chart to its folder or archive", chart.Chart)
	}

	args := []string{"helm", "template", "--include-crds", "--namespace=" + chart.Namespace}
	for _, file := range chart.Values {
		if text, err := record.ReadText(file, userfile.MaxManifest); errors.As(err, new(*finding.Finding)) {
			return nil, err
		} else if err := userfile.CheckLimits(file, text); err != nil {
			return nil, err
		}
		// helm reads this flag as CSV.
		args = append(args, `--values="`+strings.ReplaceAll(filepath.Clean(file), `"`, `""`)+`"`)
	}
	return append(args, "--", chart.Release, chart.Chart), nil
}

// run returns what helm prints for the chart at a path, and ends helm if that is over the limit.
func run(ctx context.Context, args []string, chart string) ([]byte, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stream := &command.Limited{Limit: userfile.MaxManifest, Stop: stop}
	err := command.New(args...).Into(ctx, stream)

	if err != nil && strings.Contains(err.Error(), "missing in charts/") {
		update := shellquote.Join("helm", "dependency", "update", chart)
		return nil, errors.Errorf("the chart's dependencies have not been fetched; run: %s\n%v", update, err)
	}
	if stream.Exceeded {
		const format = "the chart's output is over the limit of %d MiB; check its loops and its values"
		return nil, errors.Errorf(format, userfile.MaxManifest/files.MiB)
	}
	return stream.Printed.Bytes(), err
}
