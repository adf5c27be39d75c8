package podenv

import (
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestExpandAsTheKubeletDoes(t *testing.T) {
	for text, want := range map[string]string{"$(A)-$(A)": "a-a", "$(B)": "$(B)", "$$(A)": "$(A)", "$$$(A)": "$a", "$(A": "$(A", "$A$": "$A$", "$$": "$"} {
		fixture.Equal(t, expand(text, map[string]string{"A": "a"}), want)
	}
}
