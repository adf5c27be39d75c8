package tiltprepare_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	tiltprepare "github.com/tilt-prepare/tilt-prepare"
)

func ExamplePrepare() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	settingsFile, _ := filepath.Abs("tilt-settings.example.yaml")

	plan, err := tiltprepare.Prepare(context.Background(), tiltprepare.Options{Dir: dir, SettingsFile: settingsFile})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, provider := range plan.Providers {
		fmt.Printf("%s is %s (%s), with %d objects\n", provider.Name, provider.Type, provider.Reason, provider.Objects)
	}
	// Output:
	// ipam-example is IPAMProvider (name starts with ipam-), with 10 objects
	// other-greeter is other (name starts with other-), with 6 objects
}
