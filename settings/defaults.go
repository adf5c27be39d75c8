package settings

import (
	"cmp"
	"slices"
	"time"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/userfile"
	"github.com/tilt-prepare/tilt-prepare/provider"
)

func (s *Settings) setDefaults() {
	getenv := func(name string) string {
		value, _ := s.loader.lookupEnv(name)
		return value
	}
	if s.ManagementCluster == ClusterEmbedded {
		s.Run = cmp.Or(s.Run, provider.RunHost)
	}
	s.Run = cmp.Or(s.Run, provider.RunPod)
	s.TriggerMode = cmp.Or(s.TriggerMode, "auto")
	s.ApplyTimeout = cmp.Or(s.ApplyTimeout, 5*time.Minute)
	s.CertManagerVersion = cmp.Or(s.CertManagerVersion, "v1.21.1")
	s.KindClusterName = cmp.Or(s.KindClusterName, getenv("CAPI_KIND_CLUSTER_NAME"), "capi-test")
	s.CAPIURL = cmp.Or(s.CAPIURL, getenv("TILT_PREPARE_CAPI_URL"))
	s.CertManagerURL = cmp.Or(s.CertManagerURL, getenv("TILT_PREPARE_CERT_MANAGER_URL"))
	s.EnableCoreProvider = cmp.Or(s.EnableCoreProvider, new(true))
	s.DeployCertManager = cmp.Or(s.DeployCertManager, new(true))
	s.PreloadImages = cmp.Or(s.PreloadImages, new(true))
	if s.Kind.DockerSocket == nil {
		// Docker always has a socket. podman has one only if the user has enabled it.
		s.Kind.DockerSocket = new(s.enablesDockerProvider() || command.ChooseEngine(s.BuildEngine) != "podman")
	}
	for name, debug := range s.Debug {
		debug.Continue = cmp.Or(debug.Continue, new(true))
		s.Debug[name] = debug
	}
}

// enablesDockerProvider reports whether Cluster API's docker provider is listed, or is the default for want of the
// folder's own.
func (s *Settings) enablesDockerProvider() bool {
	if s.EnableProviders != nil {
		return slices.Contains(s.EnableProviders, "docker")
	}
	own, _ := userfile.Find(s.Dir, provider.FileBase)
	return own == ""
}
