package live

import (
	"io"
	"strings"
	"testing"

	"github.com/tilt-prepare/tilt-prepare/internal/testutil/fixture"
)

func TestOnlyTheNoticeOfAMissingDockerIsLeftOut(t *testing.T) {
	var shown strings.Builder
	filter := withoutDockerNotice(&shown)
	for _, output := range []string{
		"Tilt started\n[Docker Prune] Docker API version too low for Tilt to run Docker Prune:\n", "\tCannot connect\n",
		"Initial Build\n\tindented\n", "[Docker Prune] removed 2 images\n", "no line end",
	} {
		_, err := io.WriteString(filter, output)
		fixture.Check(t, err)
	}
	fixture.Equal(t, shown.String(), "Tilt started\nInitial Build\n\tindented\n[Docker Prune] removed 2 images\nno line end")
}
