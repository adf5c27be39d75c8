package finding_test

import (
	"errors"
	"fmt"

	"github.com/tilt-prepare/tilt-prepare/finding"
)

func ExampleAll() {
	err := errors.Join(
		finding.New(finding.Position{File: "tilt-settings.yaml", Line: 3}, "run cannot be \"hots\"", "use host"),
		fmt.Errorf("aws: %w", finding.New(finding.Position{}, "it has no chart", "")),
	)
	for _, f := range finding.All(err) {
		fmt.Println(f.Position.Line, f)
	}
	// Output:
	// 3 tilt-settings.yaml:3: run cannot be "hots"; use host
	// 0 it has no chart
}
