package kind

import (
	"bytes"
	stderrors "errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/pkg/errors"
	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// readConfigFile reads kind.config as strictly as kind does. Without that key, the configuration is empty.
func readConfigFile(s *settings.Settings, log io.Writer) (*v1alpha4.Cluster, error) {
	config := &v1alpha4.Cluster{}
	if s.Kind.Config == "" {
		return config, nil
	}
	path := userfile.ResolvePath(s.Dir, s.Kind.Config)
	text, err := userfile.ReadText(path, userfile.MaxSettings)
	if errors.As(err, new(*fs.PathError)) {
		const fix = "correct the path, which starts at this file's folder"
		return nil, finding.New(s.Position("kind", "config"), path+" cannot be read", fix)
	}
	if err == nil {
		_, err = userfile.Parse(path, text) // It checks the syntax and the limits.
	}
	if err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(config); err != nil && !errors.Is(err, io.EOF) {
		return nil, configMistakes(path, err)
	}
	if config.Kind != "Cluster" || config.APIVersion != apiVersion {
		fix := "start it with `kind: Cluster` and `apiVersion: " + apiVersion + "`"
		return nil, finding.New(finding.Position{File: path, Line: 1}, "this is not a configuration of kind's", fix)
	}
	if config.Name != "" && config.Name != s.KindClusterName {
		fmt.Fprintf(log, "Warning: %s: the name %s is ignored, and the cluster is %s; set kind_cluster_name.\n",
			path, config.Name, s.KindClusterName)
	}
	return config, nil
}

// configMistakes turns the decoder's error into findings.
func configMistakes(path string, err error) error {
	const fix = "see https://kind.sigs.k8s.io/docs/user/configuration"
	causes := &yaml.TypeError{Errors: []string{err.Error()}}
	errors.As(err, &causes)
	var mistakes []error
	for _, cause := range causes.Errors {
		line, cause := userfile.SplitError(errors.New(cause))
		mistakes = append(mistakes, finding.New(finding.Position{File: path, Line: line}, cause, fix))
	}
	return stderrors.Join(mistakes...)
}
