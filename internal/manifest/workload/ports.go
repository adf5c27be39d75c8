package workload

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// PortNumber resolves a port that may be given by name. It returns 0 if the container has none of that name.
func (c Container) PortNumber(port intstr.IntOrString) int {
	for _, declared := range c.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return int(declared.ContainerPort)
		}
	}
	return port.IntValue()
}

// ReadyPort returns the port of the readiness probe, or 0 if it has none over HTTP.
func (c Container) ReadyPort() int {
	if c.ReadinessProbe == nil || c.ReadinessProbe.HTTPGet == nil {
		return 0
	}
	return c.PortNumber(c.ReadinessProbe.HTTPGet.Port)
}

// ReadyURL returns the URL of that probe on loopback, or "".
func (c Container) ReadyURL() string {
	if c.ReadyPort() == 0 {
		return ""
	}
	get := c.ReadinessProbe.HTTPGet
	scheme := strings.ToLower(cmp.Or(string(get.Scheme), "http"))
	return fmt.Sprintf("%s://127.0.0.1:%d/%s", scheme, c.ReadyPort(), strings.TrimPrefix(get.Path, "/"))
}

// Metrics returns where the container serves its metrics.
func (c Container) Metrics() (port int, scheme string) {
	_, text, _ := net.SplitHostPort(FlagValue(c.Args, MetricsFlags...))
	port, _ = strconv.Atoi(text) // Text that is no number gives 0.
	port = cmp.Or(port, c.PortNumber(intstr.FromString("metrics")), 8080)
	insecure := FlagValue(c.Args, "insecure-diagnostics") == "true" || slices.Contains(c.Args, "--insecure-diagnostics") ||
		FlagValue(c.Args, "metrics-secure") == "false"
	isSecureByDefault := port == 8443 || FlagValue(c.Args, "diagnostics-address") != ""
	if !insecure && isSecureByDefault {
		return port, "https"
	}
	return port, "http"
}

// HasHealthCheck reports whether a controller that has been patched can be asked if it is ready.
func (c Container) HasHealthCheck() bool {
	return c.ReadyURL() != "" || slices.ContainsFunc(c.Command, func(arg string) bool { return strings.HasPrefix(arg, "--ready-url=") })
}
