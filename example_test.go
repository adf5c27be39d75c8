package tiltprepare_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	tiltprepare "github.com/tilt-prepare/tilt-prepare"
	"github.com/tilt-prepare/tilt-prepare/finding"
	"github.com/tilt-prepare/tilt-prepare/plan"
	"github.com/tilt-prepare/tilt-prepare/provider"
	"github.com/tilt-prepare/tilt-prepare/settings"
)

// scratchDir returns a new folder for .tiltbuild.
func scratchDir() string {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	return dir
}

// greeterSettings enables one of the example providers, and no core.
func greeterSettings() *settings.Settings {
	repo, _ := filepath.Abs("examples/other-greeter")
	return &settings.Settings{
		ProviderRepos: []string{repo}, EnableProviders: []string{"other-greeter"}, EnableCoreProvider: new(false),
	}
}

func ExamplePrepare_inMemory() {
	dir := scratchDir()
	defer os.RemoveAll(dir)

	result, err := tiltprepare.Prepare(context.Background(), tiltprepare.Options{
		Dir:         dir,
		Settings:    greeterSettings(),
		Environment: tiltprepare.Variables{"GREETING": "Ahoy"},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	manifests, _ := os.ReadFile(result.Provider("other-greeter").Files[0])
	fmt.Println(strings.Contains(string(manifests), "Ahoy"))
	// Output: true
}

func ExamplePrepare_mistakes() {
	dir := scratchDir()
	defer os.RemoveAll(dir)
	_ = os.WriteFile(filepath.Join(dir, "tilt-settings.yaml"), []byte("enable_core_provider: false\nrun: hots\n"), 0o600)

	_, err := tiltprepare.Prepare(context.Background(), tiltprepare.Options{Dir: dir})
	var mistake *finding.Finding
	if errors.As(err, &mistake) {
		fmt.Printf("line %d: %s\n%s\n", mistake.Position.Line, mistake.Message, mistake.Cure)
	}
	// Output:
	// line 2: run cannot be "hots"
	// did you mean "host"?
}

func ExamplePrepare_failedProvider() {
	dir := scratchDir()
	defer os.RemoveAll(dir)
	s := greeterSettings()
	s.Providers = map[string]provider.Config{"other-greeter": {KustomizeFolder: "missing"}}

	_, err := tiltprepare.Prepare(context.Background(), tiltprepare.Options{Dir: dir, Settings: s})
	var failure *plan.ProviderError
	var cause *finding.Finding
	if errors.As(err, &failure) && errors.As(failure, &cause) {
		fmt.Printf("%s: %s\n", failure.Name, cause.Cure)
	}
	// Output: other-greeter: set kustomize_folder to the one that holds kustomization.yaml
}

func ExampleWriteTiltfile() {
	dir := scratchDir()
	defer os.RemoveAll(dir)

	result, err := tiltprepare.Prepare(context.Background(), tiltprepare.Options{Dir: dir, Settings: greeterSettings()})
	if err != nil {
		fmt.Println(err)
		return
	}
	var tiltfile strings.Builder
	if err := tiltprepare.WriteTiltfile(&tiltfile, result, "/opt/bin/tilt-prepare"); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(strings.Split(tiltfile.String(), "\n")[2])
	// Output: binary = os.getenv("TILT_PREPARE", "/opt/bin/tilt-prepare")
}

func ExamplePrepare() {
	dir := scratchDir()
	defer os.RemoveAll(dir)
	settingsFile, _ := filepath.Abs("tilt-settings.example.yaml")

	result, err := tiltprepare.Prepare(context.Background(), tiltprepare.Options{Dir: dir, SettingsFile: settingsFile})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, p := range result.Providers {
		fmt.Printf("%s is %s (%s), with %d objects\n", p.Name, p.Type, p.Reason, p.Objects)
	}
	// Output:
	// ipam-example is IPAMProvider (name starts with ipam-), with 10 objects
	// other-greeter is other (name starts with other-), with 6 objects
}
