package settings_test

import (
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/tilt-prepare/tilt-prepare/settings"
)

func ExampleSettings_MarshalJSON() {
	data, err := json.Marshal(settings.Settings{EnableProviders: []string{"aws"}, ApplyTimeout: 90 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(data))
	// Output: {"enable_providers":["aws"],"apply_timeout":"1m30s"}
}

func ExampleLoad() {
	s, err := settings.Load("../tilt-settings.example.yaml")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.EnableProviders, s.Run, s.Debug["ipam-example"].Port)
	// Output: [ipam-example other-greeter] pod 30001
}
