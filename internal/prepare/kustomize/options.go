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
	var err error
	options.LoadRestrictions, err = parseRestrictor(*restrictor)
	if err != nil {
		return nil, err
	}

	// Enabling plugins replaces the whole plugin config, so helm's part is set after it.
	if *plugins {
		options.PluginConfig = types.EnabledPluginConfig(types.BploUseStaticallyLinked)
		options.PluginConfig.FnpLoadingOptions.EnableExec = *exec
	}
	options.PluginConfig.HelmConfig = helm
	return options, nil
}

// parseRestrictor reads the value of --load-restrictor, in today's spelling or in that of kustomize 3.
func parseRestrictor(value string) (types.LoadRestrictions, error) {
	switch value {
	case types.LoadRestrictionsNone.String(), "none":
		return types.LoadRestrictionsNone, nil
	case types.LoadRestrictionsRootOnly.String(), "rootOnly":
		return types.LoadRestrictionsRootOnly, nil
	}
	const fix = "use LoadRestrictionsNone or LoadRestrictionsRootOnly"
	return types.LoadRestrictionsUnknown, errors.Errorf("kustomize_options: --load-restrictor cannot be %q; %s", value, fix)
}
