package kustomize

import (
	"io"

	"github.com/pkg/errors"
	"github.com/spf13/pflag"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
)

// parseOptions reads the flags of `kustomize build` as its command line does.
func parseOptions(args []string) (*krusty.Options, error) {
	flags := pflag.NewFlagSet("kustomize build", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	restrictor := flags.String("load-restrictor", types.LoadRestrictionsRootOnly.String(), "")
	flags.StringVar(restrictor, "load_restrictor", *restrictor, "")
	reorder := flags.String("reorder", string(krusty.ReorderOptionUnspecified), "")
	plugins := flags.Bool("enable-alpha-plugins", false, "")
	exec := flags.Bool("enable-exec", false, "")
	managedBy := flags.Bool("enable-managedby-label", false, "")
	var helm types.HelmConfig
	flags.BoolVar(&helm.Enabled, "enable-helm", false, "")
	flags.StringVar(&helm.Command, "helm-command", "helm", "")
	flags.StringVar(&helm.KubeVersion, "helm-kube-version", "", "")
	flags.StringArrayVar(&helm.ApiVersions, "helm-api-versions", nil, "")
	if err := flags.Parse(args); err != nil {
		return nil, errors.Errorf("kustomize_options: %v; remove it, or see the provider file reference for the supported flags", err)
	}
	if flags.NArg() > 0 {
		return nil, errors.Errorf("kustomize_options: %q is not a flag; set the folder with kustomize_folder", flags.Arg(0))
	}

	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOption(*reorder)
	options.AddManagedbyLabel = *managedBy
	switch *restrictor {
	case types.LoadRestrictionsNone.String(), "none":
		options.LoadRestrictions = types.LoadRestrictionsNone
	case types.LoadRestrictionsRootOnly.String(), "rootOnly":
	default:
		return nil, errors.Errorf("kustomize_options: --load-restrictor cannot be %q; use LoadRestrictionsNone or LoadRestrictionsRootOnly", *restrictor)
	}
	if *plugins {
		options.PluginConfig = types.EnabledPluginConfig(types.BploUseStaticallyLinked)
		options.PluginConfig.FnpLoadingOptions.EnableExec = *exec
	}
	options.PluginConfig.HelmConfig = helm
	return options, nil
}
