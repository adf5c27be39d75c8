package build

import "runtime"

// Platform is where a binary runs.
type Platform struct {
	OS, Arch string
}

// HostPlatform is this machine.
var HostPlatform = Platform{runtime.GOOS, runtime.GOARCH}

func (p Platform) String() string { return p.OS + "/" + p.Arch }

// Env returns the go command's variables for a static program.
func (p Platform) Env() []string {
	return []string{"GOOS=" + p.OS, "GOARCH=" + p.Arch, "CGO_ENABLED=0"}
}
