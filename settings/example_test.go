package settings_test

import (
	"fmt"
	"log"

	"github.com/tilt-prepare/tilt-prepare/settings"
)

func ExampleLoad() {
	s, err := settings.Load("../tilt-settings.example.yaml")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.EnableProviders, s.Run, s.Debug["ipam-example"].Port)
	// Output: [ipam-example other-greeter] pod 30001
}
