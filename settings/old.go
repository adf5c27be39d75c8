package settings

import (
	"strconv"
)

// warnOfOldKeys warns of the ignored keys whose values ask for something that does not happen.
func (s *Settings) warnOfOldKeys() {
	file := s.source
	preloads := s.PreloadImages == nil || *s.PreloadImages
	if wanted, err := strconv.ParseBool(file.Scalar("preload_images_for_kind")); err == nil && wanted != preloads {
		file.Warn(file.At("preload_images_for_kind"), "preload_images_for_kind is ignored", "use preload_images")
	}
	if file.Has("deploy_kustomizations") {
		const cure = "give each folder a name under additional_kustomizations"
		file.Warn(file.At("deploy_kustomizations"), "deploy_kustomizations is ignored", cure)
	}
}
