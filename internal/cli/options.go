package cli

import (
	"cmp"
	"os"

	"github.com/tilt-prepare/tilt-prepare/internal/cluster/embedded"
	"github.com/tilt-prepare/tilt-prepare/internal/model/workdir"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/files"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// options return what to prepare: the flags, and the choices of `up` where they count. That is while it runs and,
// in a folder that has no settings, for as long as its embedded cluster is there and no other is named.
func (a *app) options() prepare.Options {
	options := prepare.Options{SettingsFile: a.settingsFile}
	wd, _ := os.Getwd() // Preparing reports the error.
	dir := workdir.Dir(userfile.RealPath(wd))
	defaults, _ := userfile.Find(".", settings.DefaultsFileBase)
	isBare := !a.hasSettings() && defaults == ""
	if files.IsLocked(dir.UpLock()) || isBare && a.kubeContext == "" && embedded.Of(dir, a.log).Exists() {
		options.Choices.Cluster = settings.ClusterEmbedded
		files.ReadJSON(dir.UpFile(), &options.Choices)
		options.SettingsFile = cmp.Or(a.settingsFile, options.Choices.SettingsFile)
	}
	options.Choices.Cluster = cmp.Or(a.cluster, options.Choices.Cluster)
	return options
}

func (a *app) hasSettings() bool {
	found, _ := userfile.Find(".", settings.FileBase)
	return found != "" || a.settingsFile != ""
}

// verbOptions are the options of a verb that acts on the plan. If nothing else names the settings, they are those
// that the last run used.
func (a *app) verbOptions() prepare.Options {
	options := a.options()
	options.ForVerb = true
	if !a.hasSettings() && options.SettingsFile == "" {
		if last, err := plan.Read(workdir.Dir(".").Plan()); err == nil {
			if _, err := os.Stat(last.SettingsFile); err == nil {
				options.SettingsFile = last.SettingsFile
			}
		}
	}
	return options
}
