package endpoint

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/build/compile"
	"github.com/tilt-prepare/tilt-prepare/internal/prepare"
	"github.com/tilt-prepare/tilt-prepare/internal/sys/command"
	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
	"github.com/tilt-prepare/tilt-prepare/plan"
)

// withWebhooks gives the provider a a webhook on port 9443, and a controller-runtime whose servers print their options.
const withWebhooks = `
-- a/config/default/more.yaml --
{apiVersion: v1, kind: Service, metadata: {name: hooks, namespace: a-system}, spec: {selector: {app: a}, ports: [{port: 443, targetPort: 9443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a}
webhooks: [{name: own, clientConfig: {service: {namespace: a-system, name: hooks}}}]
-- a/go.mod --
module a

go 1.16

require sigs.k8s.io/controller-runtime v0.0.0

replace sigs.k8s.io/controller-runtime => ../runtime
-- runtime/go.mod --
module sigs.k8s.io/controller-runtime
-- runtime/alias.go --
package controllerruntime

type Options struct {
	Host                   string
	Port                   int
	HealthProbeBindAddress string
}

func NewManager(_ *int, o Options) { println("manager", o.Host, o.Port, o.HealthProbeBindAddress) }
-- runtime/pkg/webhook/server.go --
package webhook

var DefaultPort = 9443

type Options struct {
	Host string
	Port int
}

type Server Options

func NewServer(o Options) { println("server", o.Host, o.Port) }
`

// runOverlaid builds a provider's code as its overlay has it, and returns what that prints, and the build's log.
func runOverlaid(t *testing.T, settings, code string) (printed, logged string) {
	fixture.OwnState(t)
	dir := fixture.Dir(t, fixture.Provider("a"), withWebhooks, fixture.Settings(settings, "a"), code)
	p, err := prepare.Run(t.Context(), prepare.Options{Dir: dir})
	fixture.Check(t, err)

	var log, output strings.Builder
	e, err := Read(p, &p.Providers[0], &log)
	fixture.Check(t, err)
	overlay, err := e.Overlay(t.Context(), compile.Sources{HasWebhookServer: true}, "/its/own", false)
	fixture.Check(t, err)
	for path, data := range overlay {
		fixture.Write(t, path, string(data))
	}

	if err := (command.Command{Args: []string{"go", "run", "."}, Dir: dir + "/a"}).Stream(t.Context(), &output); err != nil {
		t.Fatalf("%v: %s", err, &output)
	}
	names := strings.NewReplacer(dir, "",
		fmt.Sprint(e.ports.Assigned[webhooks]), "WEBHOOKS", ":"+fmt.Sprint(e.ports.Assigned[health]), ":HEALTH",
		":"+fmt.Sprint(e.ports.Assigned[metrics]), ":METRICS")
	return names.Replace(output.String()), names.Replace(log.String())
}

func TestOnlyWhatReachesAServerIsMoved(t *testing.T) {
	printed, logged := runOverlaid(t, "run: host", `
-- a/main.go --
package main

import (
	"flag"
	"fmt"
	"net"
	"net/http"
	"runtime"

	"a/app"
	ctrl "sigs.k8s.io/controller-runtime"
	hooks "sigs.k8s.io/controller-runtime/pkg/webhook"
)

const balancerPort, shared = 9443, 9443

type cloud struct{}

func (cloud) Listen(_, address string) { println("cloud", address) }

func main() {
	println("others", balancerPort, shared, ":9443", ":9440", app.Port)
	hooks.NewServer(hooks.Options{Port: 9443})
	hooks.NewServer(hooks.Options{Port: shared})
	hooks.NewServer(hooks.Options{Port: *flag.Int("listen", app.Port, "")})
	hooks.NewServer(hooks.Options{Port: 7000})
	var options hooks.Options
	options.Port = 9443
	hooks.NewServer(options)
	app.Start()

	ctrl.NewManager(nil, ctrl.Options{
		Port: shared, HealthProbeBindAddress: ":9440", // This is how it was before controller-runtime 0.15.
	})
	println("old", (&hooks.Server{Port: shared}).Port)

	println("http", (&http.Server{Addr: fmt.Sprintf(":%d", shared)}).Addr)
	if listener, err := net.Listen("tcp", "127.0.0.1:9443"); err == nil {
		println("net", listener.Addr().String())
	}
	net := cloud{}
	net.Listen("tcp", ":9443")

	_, _, line, _ := runtime.Caller(0)
	println("line", line)
}
-- a/app/app.go --
package app

import "sigs.k8s.io/controller-runtime/pkg/webhook"

const Port = 9443

func Start() { webhook.NewServer(webhook.Options{Port: Port}) }
-- a/app/tool.go --
//go:build ignore

package main

import "net"

func main() { net.Listen("tcp", ":9443") }
`)
	fixture.Equal(t, printed, `others 9443 9443 :9443 :9440 9443
server  WEBHOOKS
server  WEBHOOKS
server  WEBHOOKS
server  7000
server  WEBHOOKS
server  WEBHOOKS
manager  WEBHOOKS :HEALTH
old WEBHOOKS
http :WEBHOOKS
net 127.0.0.1:WEBHOOKS
cloud :9443
line 44
`)
	fixture.Contains(t, logged, "In this build, 9443 at /a/app/app.go:7, ", "/a/main.go:23, ", " is taken as WEBHOOKS.")
	fixture.Lacks(t, logged, "main.go:15", "main.go:22")
}

func TestVendoredCodeIsNotEdited(t *testing.T) {
	const code = `package lib; import "net"; var _, _ = net.Listen("tcp", ":9443")`
	dir := fixture.Dir(t, "-- vendor/lib/lib.go --\n"+code)
	s := readSource(&plan.Build{Main: dir}, compile.Sources{Packages: []string{dir, dir + "/vendor/lib"}})
	fixture.Equal(t, s.servers(), nil)
	fixture.Equal(t, s.mayFixPort(webhooks, 9443), false)
}

func TestServersListenOnLoopbackOnlyForTheEmbeddedCluster(t *testing.T) {
	const code = `
-- a/main.go --
package main

import (
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	webhook.NewServer(webhook.Options{Port: 7000})
	webhook.NewServer(webhook.Options{Host: "192.0.2.1", Port: 7000})
	println((&http.Server{Addr: "0.0.0.0:25000"}).Addr, (&http.Server{Addr: ":8000"}).Addr)
}
`
	const unchanged = "server  7000\nserver 192.0.2.1 7000\n0.0.0.0:25000 :8000\n"
	for settings, want := range map[string]string{
		"management_cluster: embedded":                          "server 127.0.0.1 7000\nserver 192.0.2.1 7000\n127.0.0.1:25000 :8000\n",
		"management_cluster: embedded\nhost_address: 192.0.2.7": unchanged,
		"run: host": unchanged,
	} {
		printed, logged := runOverlaid(t, settings, code)
		fixture.Equal(t, printed, want)
		fixture.Equal(t, strings.Contains(logged, "loopback"), want != unchanged)
	}
}

func TestAMetricsPortWithNoFlagMovesOnlyBesideAnotherProvider(t *testing.T) {
	const code = `
-- a/main.go --
package main

import (
	"net/http"

	ctrl "sigs.k8s.io/controller-runtime"
)

func main() {
	var options ctrl.Options
	for _, options.Metrics.BindAddress = range []string{"", ":8080", "0", ":7000"} {
		ctrl.NewManager(nil, options)
	}
	println((&http.Server{Addr: ":8080"}).Addr)
}
-- runtime/alias.go --
package controllerruntime

type Options struct{ Metrics struct{ BindAddress string } }

func NewManager(_ *int, o Options) { println("at", o.Metrics.BindAddress) }
`
	printed, _ := runOverlaid(t, "run: host", code)
	fixture.Equal(t, printed, "at \nat :8080\nat 0\nat :7000\n:8080\n")

	printed, logged := runOverlaid(t, "", code+fixture.Provider("b")+fixture.Settings("run: host", "a", "b"))
	fixture.Equal(t, printed, "at :METRICS\nat :METRICS\nat 0\nat :7000\n:METRICS\n")
	fixture.Contains(t, logged, "In this build, 8080 at /a/main.go:12")
}

func TestAPortMovesInAFileForANewerGo(t *testing.T) {
	fixture.OwnState(t)
	dir := fixture.Dir(t, fixture.Provider("a"), withWebhooks, fixture.Settings("run: host", "a"), `
-- a/main.go --
//go:build go1.999

package main

import "net/http"

func main() { http.ListenAndServe(":9443", nil) }

func future() { serve(x => x ?? 1) }
`)
	p, err := prepare.Run(t.Context(), prepare.Options{Dir: dir})
	fixture.Check(t, err)

	var log strings.Builder
	e, err := Read(p, &p.Providers[0], &log)
	fixture.Check(t, err)
	overlay, err := e.Overlay(t.Context(), compile.Sources{}, "/its/own", false)
	fixture.Check(t, err)
	fixture.Contains(t, log.String(), "9443 at "+dir+"/a/main.go:7 is taken as", "Warning: "+dir+"/a/main.go:9", "make install")
	fixture.Contains(t, string(overlay[dir+"/a/main.go"]), "x => x ?? 1")
}
